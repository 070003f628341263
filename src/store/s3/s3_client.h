#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "store/auth/credentials.h"
#include "store/net/crypto.h"
#include "store/net/url.h"
#include "store/remote/bucket.h"

namespace headrace::s3 {

// Where a bucket's requests go.
struct Address {
  std::optional<net::Url> endpoint;  // Unset for AWS itself.
  // Whether the bucket's name is part of the host, not of the path. If unset, it is on AWS itself,
  // provided that the name is valid in a host name.
  std::optional<bool> virtual_host;

  net::Url url_for(const std::string& bucket, const std::string& region) const;
};

struct Settings {
  Address address;
  std::string region;
  bool requester_pays = false;
  std::optional<net::Checksum> checksum;
  std::string ca_bundle;
  std::function<auth::Source()> find_credentials;
};

// What the process has learnt about how one bucket's server treats conditional writes.
struct ConditionSupport {
  // The server answers such a write with "not implemented".
  std::atomic<bool> refuses_if_match = false;
  std::atomic<bool> refuses_if_none_match = false;
  // Ceph takes an ETag in a write's If-Match only without its quotes.
  std::atomic<bool> unquoted = false;

  std::atomic<bool> probed = false;  // After that, `unquoted` and `safety` do not change.
  net::ForkSafeMutex probing;
  WriteSafety safety;

  // The ETag as this server takes it in If-Match.
  std::string format_etag(std::string_view tag) const { return format_etag(tag, unquoted); }
  static std::string format_etag(std::string_view tag, bool without_quotes);
};

// The S3 API of one bucket. A request's target is relative to the bucket, and attempt() adds the
// origin and the rest of the path.
class Client final : public remote::Bucket {
 public:
  Client(remote::BucketPath path, const remote::Options& options, Settings settings);

  std::string identity() const override;
  StoreTraits traits() const override;
  net::Request download_request(std::string_view key, std::string_view version) const override;
  net::Response attempt(const net::Request& request, Call& call) override;
  bool no_such_key(const net::Response& response) const override;
  bool denied(const net::Response& response) const override;

  net::Response list_page(const std::string& prefix, bool recursive, const std::string& token,
                          remote::ListingPage& page, Call& call) override;
  std::optional<remote::ObjectVersion> current_version(std::string_view key, Call& call) override;
  bool put(const remote::Upload& upload, Call& call) override;
  // The prefix becomes parts of a multipart upload, and only the last part may be under 5 MiB.
  std::uint64_t reusable_prefix_size(std::uint64_t /*size*/,
                                     std::uint64_t min_size) const override {
    return min_size >= 5 * kMiB ? min_size : 0;
  }
  net::Request delete_request(std::string_view key, std::string_view version) const override;
  std::vector<std::string> remove_batch(std::vector<std::string> keys, Call& call) override;
  WriteSafety server_safety(std::string_view folder, Call& call) override;

  ConditionSupport& condition_support() const;
  net::Request request(std::string method, std::string_view key,
                       const net::Parameters& query = {}) const;
  bool is_aws() const;
  // The user's choice, or else CRC32C, which is far cheaper than MD5, until the server shows that
  // it does not check it.
  net::Checksum checksum() const;
  void fall_back_to_md5() { crc32c_ignored_ = true; }

 private:
  std::string advice(const net::Response& response) const override;
  net::Response sign_and_send(net::Request request, const auth::Credentials& credentials,
                              const std::string& region, Call& call);
  std::string region();
  std::string ask_for_region(const auth::Credentials& credentials, Call& call);
  // If the response blames the region or our clock, corrects that for later requests and returns
  // true.
  bool correct_region_or_clock(const net::Response& response, std::string named_region,
                               const std::string& used_region);

  const Settings settings_;
  auth::CredentialCache credentials_;
  std::atomic<bool> crc32c_ignored_ = false;
  std::atomic<bool> is_minio_ = false;
  std::atomic<std::chrono::milliseconds> clock_skew_ = std::chrono::milliseconds(0);
  std::mutex mutex_;  // Guards region_.
  std::string region_;
};

}  // namespace headrace::s3
