#pragma once

#include <memory>
#include <string>

#include "runtime/call.h"
#include "store/net/message.h"

namespace headrace::net {

// A libcurl handle with the socket that it keeps open. One thread may use it at a time.
class Connection {
 public:
  // `ca_bundle` as for CaBundle::find().
  explicit Connection(std::string ca_bundle);
  ~Connection();

  // Sends the request once, and follows no redirect. Gives up if no byte moves for `stall_timeout`.
  // A network failure gives a response with status zero. If this throws, destroy the connection.
  Response exchange(const Request& request, Clock::duration stall_timeout, Call& call);

  // The longest time without progress during the last exchange.
  Clock::duration longest_stall() const { return longest_stall_; }

 private:
  struct Handles;

  const std::string ca_bundle_;
  std::unique_ptr<Handles> handles_;
  Clock::duration longest_stall_ = {};
};

}  // namespace headrace::net
