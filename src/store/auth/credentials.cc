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
using CredentialsPointer = std::shared_ptr<const Credentials>;

// Renewal starts this long before expiry, or halfway through the lifetime if that is later. The old
// credentials remain usable for three quarters of that margin.
constexpr milliseconds kMaxRenewalMargin = minutes(5);
// These two keep a source from being asked for every request, when its credentials arrive already
// expired or when it is down.
constexpr milliseconds kMinLifetime = seconds(1);
constexpr milliseconds kPauseAfterFailure = seconds(10);
// As long as Google's own clients wait for the metadata server of a new pod.
constexpr milliseconds kMaxServiceStartup = seconds(9);
// How long to assume that there are no credentials, before looking again.
constexpr milliseconds kAnonymousLifetime = minutes(5);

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
  const bool incomplete =
      aws ? result.access_key_id.empty() || result.secret_access_key.empty() : result.token.empty();
  if (incomplete) {
    fail(ErrorKind::invalid_argument, "the credentials callback must give {}", wanted);
  }
  return result;
}

}  // namespace

struct CredentialCache::SharedEntry {
  struct State {
    CredentialsPointer credentials;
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

  // The caller must hold `renewing`.
  CredentialsPointer renew(const CredentialsPointer& old, Call& call) {
    return install(source.fetch(call), old);
  }

  // Waits for a metadata service that may still be starting. It does so only once, since outside a
  // cloud there is nothing to wait for. The caller must hold `renewing`.
  CredentialsPointer await_service(const CredentialsPointer& old, Call& call) {
    if (!source.fetch_with_long_timeout || std::exchange(has_waited, true)) return old;
    const auto end = Clock::now() + kMaxServiceStartup;
    Credentials found = source.fetch_with_long_timeout(call);
    while (found.no_response && Clock::now() < end) {
      call.sleep(milliseconds(500));
      found = source.fetch_with_long_timeout(call);
    }
    return install(std::move(found), old);
  }

  CredentialsPointer install(Credentials found, const CredentialsPointer& old) {
    auto fresh = std::make_shared<const Credentials>(std::move(found));
    // Continuing anonymously could make refusals look like absent keys.
    if (fresh->anonymous() && old && !old->anonymous()) {
      fail(ErrorKind::io, "cannot renew the credentials: the metadata service has none any more");
    }
    const net::WallTime now = net::wall_time();
    State next{fresh, net::WallTime::max(), net::WallTime::max()};
    if (fresh->anonymous()) {
      next.renew_at = now + kAnonymousLifetime;
    } else if (fresh->expiry) {
      const milliseconds lifetime = *fresh->expiry - now;
      const milliseconds margin = std::min(kMaxRenewalMargin, lifetime / 2);
      next.renew_at = now + std::max(kMinLifetime, lifetime - margin);
      next.usable_until = now + std::max(kMinLifetime, lifetime - margin / 4);
    }
    store(next);
    return fresh;
  }

  const Source source;
  net::ForkSafeMutex renewing;
  bool has_waited = false;  // Guarded by `renewing`.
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

CredentialsPointer CredentialCache::get(Call& call) {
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

bool CredentialCache::renew_rejected(const CredentialsPointer& used, Call& call) {
  if (used->anonymous() && !used->no_response) return false;
  SharedEntry& cached = entry();
  const auto lock = cached.renewing.take(call);
  CredentialsPointer now = cached.load().credentials;
  if (now == used)
    now = used->no_response ? cached.await_service(used, call) : cached.renew(used, call);
  return now->secrets() != used->secrets();
}

}  // namespace headrace::auth
