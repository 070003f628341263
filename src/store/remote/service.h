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

// What differs between HTTP, S3 and GCS when objects are read. Keys are from the store's root.
// Thread-safe.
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
  virtual bool can_hold(std::string_view /*key*/) const { return true; }

  // A request for an object's bytes; only for those of `version`, unless that is empty.
  virtual net::Request download(std::string_view key, std::string_view version) const = 0;
  // The ETag or generation of what such a request gave. May be empty.
  virtual std::string version_of(const net::Response& response) const {
    return std::string(response.header("etag"));
  }

  // Authorises the request and sends it. Deals with what needs no pause, such as a redirect or
  // credentials that have expired.
  virtual net::Response attempt(const net::Request& request, Call& call) = 0;
  // attempt(), with retries. A successful reply that `understood` turns down is retried too.
  net::Response send(net::Request request, Call& call,
                     FunctionRef<bool(const net::Response&)> understood);
  net::Response send(net::Request request, Call& call);

  // Whether the response says that the object, and nothing more, is missing.
  virtual bool no_such_key(const net::Response& response) const { return response.status == 404; }
  // Whether it says that the caller is understood, but may not do this.
  virtual bool denied(const net::Response& response) const { return response.status == 403; }
  // Whether it says that the object is missing, or with missing=403 that it is denied. A signature
  // that has expired is denied in the same way, so a denial counts only if an object that could be
  // read before still can afterwards.
  bool absent(const net::Response& response, Call& call);
  // This object could be read.
  void note_readable(std::string_view key);
  // It is about to be erased.
  void forget_readable(std::string_view key);

  // Throws the error that the response stands for. `action` is a verb, such as "read".
  [[noreturn]] void fail_with(const net::Response& response, std::string_view action,
                              std::string_view key) const;

  const net::TransportOptions& transport() const { return transport_; }
  // Those that the user gave.
  const net::Headers& headers() const { return headers_; }
  bool immutable() const { return immutable_; }

  // What its server has turned out not to take. Requests then do without.
  struct Refuses {
    std::atomic<bool> read_conditions = false;
    std::atomic<bool> suffix_ranges = false;
  } refuses;

 protected:
  // The way out of a failure that is not transient: whole sentences, or nothing.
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
