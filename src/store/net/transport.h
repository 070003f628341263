// How every remote store reaches its server. Connections and limits belong to the process.
#pragma once

#include <optional>
#include <string>

#include "base/function_ref.h"
#include "runtime/call.h"
#include "store/net/message.h"

namespace headrace::net {

struct TransportOptions {
  // How long a transfer may stand still. Unset, reads give up early at first, and wait longer with
  // each retry.
  std::optional<Clock::duration> timeout = {};
  int retries = 10;
  // Whether 429 is retried for as long as a quota usually takes to be renewed, not `retries` times.
  bool outwaits_quotas = false;
  // The most requests in flight, for all stores of the endpoint that give this same number.
  std::optional<int> requests = {};
  std::string ca_bundle = {};
};

// One attempt, as soon as the endpoint has room for it. A failure of the network is a response with
// status zero.
Response exchange(const Request& request, const TransportOptions& options, Call& call);

// Runs `attempt`, which is told how often it has failed, until its response is not transient or
// the retries are spent. Returns the last response.
Response with_retries(const TransportOptions& options, Call& call,
                      FunctionRef<Response(int)> attempt);

}  // namespace headrace::net
