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
  net::Request download_request(std::string_view key, std::string_view version) const override;
  std::string version_of(const net::Response& response) const override;
  net::Response attempt(const net::Request& request, Call& call) override;
  bool no_such_key(const net::Response& response) const override;
  bool denied(const net::Response& response) const override;

  net::Response list_page(const std::string& prefix, bool recursive, const std::string& token,
                          remote::ListingPage& page, Call& call) override;
  std::optional<remote::ObjectVersion> current_version(std::string_view key, Call& call) override;
  bool put(const remote::Upload& upload, Call& call) override;
  // The service can only compose whole objects. That takes two more requests, which a small prefix
  // is not worth.
  std::uint64_t reusable_prefix_size(std::uint64_t size, std::uint64_t min_size) const override {
    return min_size >= 1 * kMiB ? size : 0;
  }
  net::Request delete_request(std::string_view key, std::string_view version) const override;

  // The first request of an upload, without its body. `type` is "multipart" or "resumable".
  net::Request upload_request(const remote::Upload& upload, const std::string& type) const;
  // The request that composes this generation of the upload's object with others and replaces it,
  // without its body.
  net::Request compose_request(const remote::Upload& upload, const std::string& generation) const;
  // The metadata of a new object, including what the user's headers set. `write_id` may be empty.
  Json object_resource(std::string_view write_id) const;

 private:
  // Adds the headers that the user gave for uploads.
  net::Request with_user_headers(net::Request request) const;
  std::string advice(const net::Response& response) const override;
  // `api` is "" or "/upload". `object` is empty for the bucket's collection of objects.
  net::Request request(std::string method, std::string_view api, const std::string& object,
                       net::Parameters query) const;

  const Settings settings_;
  auth::CredentialCache credentials_;
};

}  // namespace headrace::gcs
