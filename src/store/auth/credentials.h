// Finding credentials, and keeping them fresh. No error that is thrown here holds a secret.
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

// All empty means anonymous.
struct Credentials {
  std::string access_key_id = {};
  std::string secret_access_key = {};
  std::string token = {};  // A session token on AWS, and elsewhere a bearer token.
  std::optional<net::WallTime> expiry = {};
  // There are none because a metadata service did not answer, which may only be slow to start.
  bool unanswered = false;

  bool anonymous() const { return access_key_id.empty() && token.empty(); }
  std::vector<std::string> secrets() const { return {secret_access_key, token, access_key_id}; }
};

// One place that credentials come from.
struct Source {
  std::function<Credentials(Call&)> fetch;
  // Stores whose sources have the same key share what was fetched. Empty shares nothing.
  std::string key = {};
  // For a source that may leave `fetch` unanswered: the same, waiting longer.
  std::function<Credentials(Call&)> fetch_patiently = {};
};

Source fixed_source(Credentials credentials);

enum class Scheme { aws, bearer };
// Location::credentials as a source.
Source callback_source(std::function<StorageOptions()> callback, Scheme scheme);

// A store's credentials, fetched on first use and renewed before they expire. Thread-safe, and
// usable in a forked child.
class CredentialCache {
 public:
  // `find` runs on first use.
  explicit CredentialCache(std::function<Source()> find) : find_(std::move(find)) {}

  // Shortly before they expire, one caller fetches new ones while the others go on.
  std::shared_ptr<const Credentials> get(Call& call);
  // The service has turned `used` down. Whether there are others to try now.
  bool replace(const std::shared_ptr<const Credentials>& used, Call& call);

  // What all stores with the same Source::key have in common.
  struct SharedEntry;

 private:
  SharedEntry& entry();

  const std::function<Source()> find_;
  std::mutex mutex_;  // Guards entry_.
  std::shared_ptr<SharedEntry> entry_;
};

}  // namespace headrace::auth
