#pragma once

#include <memory>
#include <string>

#include "runtime/call.h"
#include "store/net/message.h"

namespace headrace::net {

// A libcurl handle with the socket that it keeps open, for one thread at a time.
class Connection {
 public:
  // `ca_bundle` as for CaBundle::find().
  explicit Connection(std::string ca_bundle);
  ~Connection();

  // Sends the request once, and gives up after `patience` without any byte moving. A failure of the
  // network is a response with status zero. Follows no redirect. Destroy the connection if this
  // throws.
  Response exchange(const Request& request, Clock::duration patience, Call& call);

  // The longest silence of the last exchange.
  Clock::duration longest_silence() const { return longest_silence_; }

 private:
  struct Handles;

  const std::string ca_bundle_;
  std::unique_ptr<Handles> handles_;
  Clock::duration longest_silence_ = {};
};

}  // namespace headrace::net
