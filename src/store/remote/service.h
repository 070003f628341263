#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/call.h"
#include "store/net/fork_safety.h"
#include "store/net/message.h"
#include "store/net/transport.h"
#include "store/remote/options.h"
#include "store/store.h"

namespace headrace::remote {

// The part of reading objects that differs between HTTP, S3 and GCS: how a request is addressed and
// authorised, and what an error means. Keys are relative to the store's root. Thread-safe.
class Service {
 public:
  explicit Service(const Options& options)
      : transport_(options.transport()),
        headers_(options.headers()),
        immutable_(options.flag("immutable")),
        forbidden_means_missing_(options.forbidden_means_missing()) {}
  virtual ~Service() = default;

  // As in Store.
  virtual std::string name(std::string_view key) const = 0;
  virtual std::string identity() const = 0;
  virtual StoreTraits traits() const = 0;
  // False for a key that cannot be an object, which is the root of a bucket.
  virtual bool is_object_key(std::string_view /*key*/) const { return true; }

  // A request for an object's bytes. Unless `version` is empty, it is conditional on that version.
  virtual net::Request download_request(std::string_view key, std::string_view version) const = 0;
  // The ETag or generation in the response to such a request. May be empty.
  virtual std::string version_of(const net::Response& response) const {
    return std::string(response.header("etag"));
  }

  // Authorises the request and sends it. It repeats the request only where that needs no pause, as
  // after a redirect or with renewed credentials.
  virtual net::Response attempt(const net::Request& request, Call& call) = 0;
  // attempt(), with retries. A successful reply for which `is_valid` returns false is retried too.
  net::Response send(net::Request request, Call& call,
                     FunctionRef<bool(const net::Response&)> is_valid);
  net::Response send(net::Request request, Call& call);

  // Whether the response says that the object is missing, as opposed to its bucket, for example.
  virtual bool no_such_key(const net::Response& response) const { return response.status == 404; }
  // Whether the response says that the caller lacks permission, as opposed to having bad
  // credentials.
  virtual bool denied(const net::Response& response) const { return response.status == 403; }
  // Whether the object counts as absent: it is missing, or access is denied and the option
  // missing=403 is set. An expired signature is denied in the same way, so a denial counts only if
  // an object that was readable earlier is still readable after it. Checking that may take a
  // request.
  bool means_absent(const net::Response& response, Call& call);
  // Offers an object that has just been read as the one for that check.
  void note_readable(std::string_view key);
  // Withdraws an object from that check, because it is about to be erased.
  void forget_readable(std::string_view key);

  // Throws the error that the response stands for. `action` is a verb, such as "read".
  [[noreturn]] void fail_with(const net::Response& response, std::string_view action,
                              std::string_view key) const;

  const net::TransportOptions& transport() const { return transport_; }
  // The headers that the user gave as options.
  const net::Headers& headers() const { return headers_; }
  bool immutable() const { return immutable_; }

  // The features that the server has turned out to lack. Later requests avoid them.
  struct MissingFeatures {
    std::atomic<bool> read_conditions = false;
    std::atomic<bool> suffix_ranges = false;
  } lacks;

 protected:
  // What the user can do about a failure that is not transient, in whole sentences. May be empty.
  virtual std::string advice(const net::Response& response) const = 0;

  net::TransportOptions transport_;

 private:
  bool can_still_read(Call& call);

  const net::Headers headers_;
  const bool immutable_;
  const bool forbidden_means_missing_;
  // Numbers the denials and the checks, so that one check serves all denials that came before it.
  std::atomic<std::uint64_t> events_ = 0;
  std::atomic<std::uint64_t> last_good_check_ = 0;
  net::ForkSafeMutex checking_;
  std::mutex readable_mutex_;  // Guards readable_.
  std::optional<std::string> readable_;
};

}  // namespace headrace::remote
