// Credentials for remote stores, and their renewal. No error that is thrown here contains a secret.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "headrace/location.h"
#include "runtime/call.h"
#include "store/net/fork_safety.h"
#include "store/net/wall_time.h"

namespace headrace::auth {

// AWS keys or a bearer token. If all are empty, requests are anonymous.
struct Credentials {
  std::string access_key_id = {};
  std::string secret_access_key = {};
  std::string token = {};  // A session token on AWS, and elsewhere a bearer token.
  std::optional<net::WallTime> expiry = {};
  // These are anonymous only because a metadata service did not respond. It may still be starting.
  bool no_response = false;

  bool anonymous() const { return access_key_id.empty() && token.empty(); }
  std::vector<std::string> secrets() const { return {secret_access_key, token, access_key_id}; }
};

// One place that credentials come from.
struct Source {
  std::function<Credentials(Call&)> fetch;
  // Stores whose sources have the same key share the fetched credentials. An empty key shares
  // nothing.
  std::string key = {};
  // As `fetch`, with a longer timeout. Set only by sources that can give Credentials::no_response.
  std::function<Credentials(Call&)> fetch_with_long_timeout = {};
};

Source fixed_source(Credentials credentials);

// Which keys a credentials callback must return.
enum class Scheme { aws, bearer };
// Location::credentials as a source.
Source callback_source(std::function<StorageOptions()> callback, Scheme scheme);

// A store's credentials, fetched on first use and renewed before they expire. Thread-safe, and
// usable in a forked child.
//
// Invariants:
// - One thread at a time fetches from a source. While the old credentials are still usable, the
//   other threads keep using them, and a failed renewal is not an error.
// - Real credentials are never replaced by anonymous ones, because the refusals that would follow
//   could be mistaken for absent keys.
class CredentialCache {
 public:
  // `find` runs on first use.
  explicit CredentialCache(std::function<Source()> find) : find_(std::move(find)) {}

  // The current credentials, renewed first if they are about to expire.
  std::shared_ptr<const Credentials> get(Call& call);
  // Call this when the service has rejected `used`. Returns whether get() has different ones to
  // try.
  bool renew_rejected(const std::shared_ptr<const Credentials>& used, Call& call);

  // What all stores with the same Source::key have in common.
  struct SharedEntry;

 private:
  SharedEntry& entry();

  const std::function<Source()> find_;
  std::mutex mutex_;  // Guards entry_.
  std::shared_ptr<SharedEntry> entry_;
};

}  // namespace headrace::auth
