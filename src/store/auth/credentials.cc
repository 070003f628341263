#include "store/auth/credentials.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include "base/fail.h"
#include "base/per_process.h"
#include "headrace/text.h"

namespace headrace::auth {
namespace {

using std::chrono::milliseconds;
using std::chrono::minutes;
using std::chrono::seconds;
using Shared = std::shared_ptr<const Credentials>;

constexpr milliseconds kLongestLead = minutes(5);
// Keeps credentials that arrive stale, or a source that is down, from being asked for each request.
constexpr milliseconds kShortestUse = seconds(1);
constexpr milliseconds kPauseAfterFailure = seconds(10);
// As long as Google's own clients wait for the metadata server of a new pod.
constexpr milliseconds kLongestStart = seconds(9);
// How long to believe that there are none.
constexpr milliseconds kAnonymousLife = minutes(5);

net::WallTime parse_expiry(const std::string& text) {
  if (const auto time = net::parse_iso_time(text)) return *time;
  double since_1970 = -1;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, since_1970).ptr == end && since_1970 >= 0 &&
      since_1970 < 1e11) {
    return net::WallTime(milliseconds(static_cast<std::int64_t>(since_1970 * 1000)));
  }
  fail(ErrorKind::invalid_argument,
       "the credentials callback's 'expiry' must be an ISO 8601 time, or seconds since 1970");
}

Credentials from_callback(const StorageOptions& values, Scheme scheme) {
  const bool aws = scheme == Scheme::aws;
  const char* const wanted =
      aws ? "access_key_id and secret_access_key, and may give session_token and expiry"
          : "token, and may give expiry";
  Credentials result;
  for (const auto& [key, value] : values) {
    if (key == "expiry") {
      if (!value.empty()) result.expiry = parse_expiry(value);
    } else if (key == (aws ? "session_token" : "token")) {
      result.token = value;
    } else if (aws && key == "access_key_id") {
      result.access_key_id = value;
    } else if (aws && key == "secret_access_key") {
      result.secret_access_key = value;
    } else {
      fail(ErrorKind::invalid_argument, "the credentials callback gave '{}'. It must give {}.",
           printable(key), wanted);
    }
  }
  if (aws ? result.access_key_id.empty() || result.secret_access_key.empty()
          : result.token.empty()) {
    fail(ErrorKind::invalid_argument, "the credentials callback must give {}", wanted);
  }
  return result;
}

}  // namespace

struct CredentialCache::SharedEntry {
  struct State {
    Shared credentials;
    net::WallTime renew_at = net::WallTime::min();
    net::WallTime usable_until = net::WallTime::min();
  };

  explicit SharedEntry(Source from) : source(std::move(from)) {}

  State load() {
    const net::ForkSafeLock lock(mutex);
    return state;
  }

  void store(State next) {
    const net::ForkSafeLock lock(mutex);
    state = std::move(next);
  }

  // Needs `renewing`.
  Shared renew(const Shared& old, Call& call) { return adopt(source.fetch(call), old); }

  // Needs `renewing`. It waits only once, since outside a cloud there is nothing to wait for.
  Shared await_service(const Shared& old, Call& call) {
    if (!source.fetch_patiently || std::exchange(has_waited, true)) return old;
    const auto end = Clock::now() + kLongestStart;
    Credentials found = source.fetch_patiently(call);
    while (found.unanswered && Clock::now() < end) {
      call.sleep(milliseconds(500));
      found = source.fetch_patiently(call);
    }
    return adopt(std::move(found), old);
  }

  Shared adopt(Credentials found, const Shared& old) {
    auto fresh = std::make_shared<const Credentials>(std::move(found));
    // Going on without them could make refusals look like absent keys.
    if (fresh->anonymous() && old && !old->anonymous()) {
      fail(ErrorKind::io, "cannot renew the credentials: the metadata service has none any more");
    }
    const net::WallTime now = net::wall_time();
    State next{fresh, net::WallTime::max(), net::WallTime::max()};
    if (fresh->anonymous()) {
      next.renew_at = now + kAnonymousLife;
    } else if (fresh->expiry) {
      const milliseconds life = *fresh->expiry - now;
      const milliseconds lead = std::min(kLongestLead, life / 2);
      next.renew_at = now + std::max(kShortestUse, life - lead);
      next.usable_until = now + std::max(kShortestUse, life - lead / 4);
    }
    store(next);
    return fresh;
  }

  const Source source;
  net::ForkSafeMutex renewing;
  bool has_waited = false;  // Guarded by that.
  std::mutex mutex;         // Guards state.
  State state;
};

Source fixed_source(Credentials credentials) {
  return {[credentials = std::move(credentials)](Call&) { return credentials; }};
}

Source callback_source(std::function<StorageOptions()> callback, Scheme scheme) {
  return {[callback = std::move(callback), scheme](Call&) {
    return from_callback(callback(), scheme);
  }};
}

CredentialCache::SharedEntry& CredentialCache::entry() {
  struct Registry {
    std::mutex mutex;  // Guards entries.
    std::map<std::string, std::shared_ptr<SharedEntry>> entries;
  };
  if (const net::ForkSafeLock lock(mutex_); entry_) return *entry_;
  auto found = std::make_shared<SharedEntry>(find_());
  if (const std::string key = found->source.key; !key.empty()) {
    auto& registry = per_process<Registry>();
    const std::scoped_lock lock(registry.mutex);
    found = registry.entries.try_emplace(key, found).first->second;
  }
  const net::ForkSafeLock lock(mutex_);
  if (!entry_) entry_ = found;
  return *entry_;
}

Shared CredentialCache::get(Call& call) {
  SharedEntry& cached = entry();
  SharedEntry::State state = cached.load();
  if (net::wall_time() < state.renew_at) return state.credentials;
  std::unique_lock lock(cached.renewing, std::try_to_lock);
  if (!lock && net::wall_time() < state.usable_until) return state.credentials;
  if (!lock) lock = cached.renewing.take(call);

  state = cached.load();
  if (net::wall_time() < state.renew_at) return state.credentials;
  try {
    return cached.renew(state.credentials, call);
  } catch (const Error& error) {
    const net::WallTime now = net::wall_time();
    if (error.kind() == ErrorKind::interrupted || now >= state.usable_until) throw;
    state.renew_at = std::min(now + kPauseAfterFailure, state.usable_until);
    cached.store(state);
    return state.credentials;
  }
}

bool CredentialCache::replace(const Shared& used, Call& call) {
  if (used->anonymous() && !used->unanswered) return false;
  SharedEntry& cached = entry();
  const auto lock = cached.renewing.take(call);
  Shared now = cached.load().credentials;
  if (now == used)
    now = used->unanswered ? cached.await_service(used, call) : cached.renew(used, call);
  return now->secrets() != used->secrets();
}

}  // namespace headrace::auth
