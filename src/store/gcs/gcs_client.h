#pragma once

#include <string>

#include "base/json.h"
#include "store/auth/credentials.h"
#include "store/net/url.h"
#include "store/remote/bucket.h"

namespace headrace::gcs {

inline constexpr std::string_view kGoogleOrigin = "https://storage.googleapis.com";

struct Settings {
  net::Url endpoint;
  std::string user_project;  // The project to bill, if the requester pays.
  std::function<auth::Source()> find_credentials;
};

// The JSON API of one bucket. A version is a generation.
class Client final : public remote::Bucket {
 public:
  Client(remote::BucketPath path, const remote::Options& options, Settings settings)
      : Bucket(std::move(path), options),
        settings_(std::move(settings)),
        credentials_(settings_.find_credentials) {}

  std::string identity() const override;
  StoreTraits traits() const override {
    return {.immutable = immutable(), .modified_is_upload_time = true};
  }
  net::Request download(std::string_view key, std::string_view version) const override;
  std::string version_of(const net::Response& response) const override;
  net::Response attempt(const net::Request& request, Call& call) override;
  bool no_such_key(const net::Response& response) const override;
  bool denied(const net::Response& response) const override;

  net::Response list_page(const std::string& prefix, bool recursive, const std::string& token,
                          remote::Page& page, Call& call) override;
  std::optional<remote::ObjectVersion> standing(std::string_view key, Call& call) override;
  bool put(const remote::Upload& upload, Call& call) override;
  // It joins whole objects only, in two more requests.
  std::uint64_t reusable(std::uint64_t size, std::uint64_t least) const override {
    return least >= 1 * kMiB ? size : 0;
  }
  net::Request removal(std::string_view key, std::string_view version) const override;

  // The first request of an upload, without its body. `type` is "multipart" or "resumable".
  net::Request upload_request(const remote::Upload& upload, const std::string& type) const;
  // The request that replaces the upload's start by that and other objects, without its body.
  net::Request compose_request(const remote::Upload& upload, const std::string& generation) const;
  // What is to be stored about a new object, with the user's headers. `stamp` may be empty.
  Json object_resource(std::string_view stamp) const;

 private:
  // With the user's headers.
  net::Request storing(net::Request request) const;
  std::string advice(const net::Response& response) const override;
  // `api` is "" or "/upload". `object` is empty for the bucket's collection of objects.
  net::Request request(std::string method, std::string_view api, const std::string& object,
                       net::Parameters query) const;

  const Settings settings_;
  auth::CredentialCache credentials_;
};

}  // namespace headrace::gcs
