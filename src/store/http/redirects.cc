#include "store/http/redirects.h"

#include <algorithm>

#include "base/strings.h"
#include "store/net/fork_safety.h"

namespace headrace {
namespace {

// Twice the requests that a job has in flight. A signed URL takes about 1 KiB.
constexpr std::size_t kMaxCachedRedirects = 512;
constexpr auto kMaxRedirectLifetime = std::chrono::hours(24);
// After this long, a waiting thread stops relying on the one that asks, and asks by itself.
constexpr auto kMaxWaitForRedirect = std::chrono::seconds(5);

}  // namespace

Clock::duration RedirectCache::lifetime_of(const net::Response& redirect) {
  constexpr std::string_view kMaxAge = "max-age=";
  const bool permanent = redirect.status == 301 || redirect.status == 308;
  const std::chrono::seconds max_lifetime = kMaxRedirectLifetime;
  std::int64_t seconds = permanent ? max_lifetime.count() : 0;
  const std::string control = lowercase(redirect.header("cache-control"));
  for (std::string_view directive : split(control, ',')) {
    directive = trim(directive);
    if (directive == "no-cache" || directive == "no-store") return {};
    if (directive.starts_with(kMaxAge))
      seconds = parse_integer(directive.substr(kMaxAge.size())).value_or(0);
  }
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, max_lifetime.count()));
}

std::optional<net::Url> RedirectCache::find(const net::Request& request, Call& call) {
  for (;; call.sleep(std::chrono::milliseconds(2))) {
    const net::ForkSafeLock lock(mutex_);
    const auto found = cached_.find(request.target);
    if (found == cached_.end()) return std::nullopt;
    CachedRedirect& cached = found->second;
    const auto now = Clock::now();
    if (now < cached.fresh_until || (request.pinned && cached.recorded_at > call.start()))
      return cached.destination;
    if (!request.pinned) return std::nullopt;
    if (now < cached.refreshing_until) continue;
    cached.refreshing_until = now + kMaxWaitForRedirect;
    return std::nullopt;
  }
}

void RedirectCache::record(const std::string& target, std::optional<net::Url> destination,
                           Clock::duration lifetime) {
  const net::ForkSafeLock lock(mutex_);
  cached_.erase(target);
  if (!destination) return;
  if (cached_.size() == kMaxCachedRedirects) {
    cached_.erase(std::ranges::min_element(
        cached_, {}, [](const auto& entry) { return entry.second.recorded_at; }));
  }
  const auto now = Clock::now();
  cached_[target] = {std::move(*destination), now, now + lifetime};
}

}  // namespace headrace
