// Sends the HTTP requests of all remote stores, and retries them. Connections and limits are shared
// by the whole process.
//
// Invariants:
// - exchange() makes one attempt. It waits, always in this order, for the user's limit on requests,
//   for an exhausted quota to reset, for the endpoint's adaptive Throttle, and for the process's
//   limit on file descriptors. It holds none of these after it returns, so the backoff between
//   attempts blocks no other request.
// - A failure of the network or the server is a Response, not an exception. Its `transient` flag
//   decides whether with_retries() tries again.
// - A request whose reply was lost may have taken effect. Every later response therefore has
//   `repeated` set, and a conditional write that fails with it must check whether it lost to its
//   own first attempt.
// - An attempt that made progress resets the count of failures, so a long transfer can survive any
//   number of breaks.
#pragma once

#include <optional>
#include <string>

#include "base/function_ref.h"
#include "runtime/call.h"
#include "store/net/message.h"

namespace headrace::net {

struct TransportOptions {
  // How long a transfer may make no progress. If unset, reads give up early at first, and wait
  // longer with each retry.
  std::optional<Clock::duration> timeout = {};
  int retries = 10;
  // Retry status 429 for as long as a quota usually takes to reset, instead of `retries` times.
  bool waits_for_quota = false;
  // The limit on concurrent requests. All stores that give the same number for one endpoint share
  // it.
  std::optional<int> requests = {};
  std::string ca_bundle = {};
};

// Makes one attempt, as soon as the limits allow. A network failure gives a response with status
// zero.
Response exchange(const Request& request, const TransportOptions& options, Call& call);

// Runs `attempt`, whose argument is the number of failures so far, until its response is not
// transient or the retries are used up. Pauses with exponential backoff, and returns the last
// response.
Response with_retries(const TransportOptions& options, Call& call,
                      FunctionRef<Response(int)> attempt);

}  // namespace headrace::net
