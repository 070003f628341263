#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "store/net/message.h"
#include "store/net/url.h"

namespace headrace {

// Where a web server has lately sent the requests for its objects, so that a redirector with a
// quota is asked once for an object, not once for each range.
//
// The place that it names may hold one version for ever. So a redirect is used for as long as the
// server allows, and beyond that only for more bytes of an open object, by a call that began before
// the redirect was given.
// Thread-safe.
class Redirects {
 public:
  // How long a client may go by this redirect without asking again.
  static Clock::duration life_of(const net::Response& redirect);

  // Empty if the server must be asked; call note() then, whatever comes of it. While one thread
  // asks again for an open object, others wait for its answer.
  std::optional<net::Url> find(const net::Request& request, Call& call);
  // Where the request for `target` was answered in the end. Empty if it was not redirected.
  void note(const std::string& target, std::optional<net::Url> place, Clock::duration life);

 private:
  struct Known {
    net::Url place;
    Clock::time_point noted;
    Clock::time_point fresh_until;
    // Another thread is asking again. This is a time, since a forked child lacks that thread.
    Clock::time_point asked_until = {};
  };

  std::mutex mutex_;  // Guards known_.
  std::map<std::string, Known> known_;
};

}  // namespace headrace
