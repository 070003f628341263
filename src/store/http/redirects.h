#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "store/net/message.h"
#include "store/net/url.h"

namespace headrace {

// Caches where a web server has recently redirected the requests for its objects, so that a
// redirecting server with a quota is asked once for an object, not once for each range.
// Thread-safe.
//
// The destination may keep serving one version after the server has moved on to another. So a
// redirect is reused for as long as the server's headers allow. Beyond that, it is reused only to
// read more of an open object, and only by a call that began before the redirect was received.
class RedirectCache {
 public:
  // How long a client may reuse this redirect, according to its status and Cache-Control header.
  static Clock::duration lifetime_of(const net::Response& redirect);

  // Empty if the server must be asked, after which the caller must call record() whatever the
  // answer. While one thread asks again for an open object, the others wait for its answer.
  std::optional<net::Url> find(const net::Request& request, Call& call);
  // Records where the request for `target` was finally answered. `destination` is empty if it was
  // not redirected.
  void record(const std::string& target, std::optional<net::Url> destination,
              Clock::duration lifetime);

 private:
  struct CachedRedirect {
    net::Url destination;
    Clock::time_point recorded_at;
    Clock::time_point fresh_until;
    // Until then, another thread is asking again. This is a deadline and not a flag, because a
    // forked child lacks that thread.
    Clock::time_point refreshing_until = {};
  };

  std::mutex mutex_;                              // Guards cached_.
  std::map<std::string, CachedRedirect> cached_;  // By the request's target.
};

}  // namespace headrace
