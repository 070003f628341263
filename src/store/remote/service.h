#pragma once

#include <string>
#include <string_view>

#include "base/call.h"
#include "store/net/message.h"
#include "store/net/transport.h"
#include "store/remote/options.h"

namespace headrace::remote {

// What differs between HTTP, S3 and GCS when objects are read. Keys are from the store's root.
// Thread-safe.
class Service {
 public:
  explicit Service(const Options& options)
      : transport_(options.transport()),
        forbidden_means_missing_(options.forbidden_means_missing()) {}
  virtual ~Service() = default;

  // As in Store.
  virtual std::string name(std::string_view key) const = 0;
  virtual std::string identity() const = 0;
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
  bool absent(const net::Response& response) const {
    return no_such_key(response) || (forbidden_means_missing_ && denied(response));
  }

  // Throws the error that the response stands for. `action` is a verb, such as "read".
  [[noreturn]] void fail_with(const net::Response& response, std::string_view action,
                              std::string_view key) const;

  const net::TransportOptions& transport() const { return transport_; }

 protected:
  // The way out of a failure that is not transient: whole sentences, or nothing.
  virtual std::string advice(const net::Response& response) const = 0;

  net::TransportOptions transport_;

 private:
  const bool forbidden_means_missing_;
};

}  // namespace headrace::remote
