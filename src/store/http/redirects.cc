#include "store/http/redirects.h"

#include <algorithm>

#include "base/strings.h"
#include "store/net/fork_safety.h"

namespace headrace {
namespace {

// Twice the requests that a job has in flight. A signed URL takes about 1 KiB.
constexpr std::size_t kMostRedirectsKept = 512;
constexpr auto kLongestRedirectLife = std::chrono::hours(24);
constexpr auto kLongestWaitForRedirect = std::chrono::seconds(5);

}  // namespace

Clock::duration Redirects::life_of(const net::Response& redirect) {
  constexpr std::string_view kMaxAge = "max-age=";
  const bool permanent = redirect.status == 301 || redirect.status == 308;
  const std::chrono::seconds longest = kLongestRedirectLife;
  std::int64_t seconds = permanent ? longest.count() : 0;
  const std::string control = lowercase(redirect.header("cache-control"));
  for (std::string_view directive : split(control, ',')) {
    directive = trim(directive);
    if (directive == "no-cache" || directive == "no-store") return {};
    if (directive.starts_with(kMaxAge))
      seconds = parse_integer(directive.substr(kMaxAge.size())).value_or(0);
  }
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, longest.count()));
}

std::optional<net::Url> Redirects::find(const net::Request& request, Call& call) {
  for (;; call.sleep(std::chrono::milliseconds(2))) {
    const net::ForkSafeLock lock(mutex_);
    const auto found = known_.find(request.target);
    if (found == known_.end()) return std::nullopt;
    Known& known = found->second;
    const auto now = Clock::now();
    if (now < known.fresh_until || (request.pinned && known.noted > call.start()))
      return known.place;
    if (!request.pinned) return std::nullopt;
    if (now < known.asked_until) continue;
    known.asked_until = now + kLongestWaitForRedirect;
    return std::nullopt;
  }
}

void Redirects::note(const std::string& target, std::optional<net::Url> place,
                     Clock::duration life) {
  const net::ForkSafeLock lock(mutex_);
  known_.erase(target);
  if (!place) return;
  if (known_.size() == kMostRedirectsKept) {
    known_.erase(
        std::ranges::min_element(known_, {}, [](const auto& entry) { return entry.second.noted; }));
  }
  const auto now = Clock::now();
  known_[target] = {std::move(*place), now, now + life};
}

}  // namespace headrace
