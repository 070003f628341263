#include "store/s3/s3_client.h"

#include <algorithm>
#include <map>

#include "base/base64.h"
#include "base/fail.h"
#include "base/per_process.h"
#include "base/strings.h"
#include "store/net/crypto.h"
#include "store/s3/aws_config.h"
#include "store/s3/s3_upload.h"
#include "store/s3/sigv4.h"
#include "store/s3/xml.h"

namespace headrace::s3 {
namespace {

// A request may be sent again for each of a new region, a corrected clock and renewed credentials.
constexpr int kMaxCorrections = 3;
// S3's limit for one DeleteObjects request.
constexpr std::size_t kMaxKeysPerDeletion = 1000;
constexpr std::string_view kRegionHeader = "x-amz-bucket-region";
// The prefix of a page token that is really a key, for ListObjects version 1. No server's own token
// starts with it.
constexpr std::string_view kMarkerToken = "\nafter ";

bool is_one_of(std::string_view code, std::initializer_list<std::string_view> codes) {
  return std::ranges::find(codes, code) != codes.end();
}

bool is_credentials_error(const net::Response& response) {
  return is_one_of(response.code,
                   {"ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired",
                    "InvalidAccessKeyId", "SignatureDoesNotMatch"});
}

// A name with a dot would not match the wildcard certificate.
bool fits_host_name(std::string_view bucket) {
  return bucket.size() <= 63 &&
         bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == bucket.npos;
}

std::string decode_key(std::string text, bool url_encoded) {
  if (!url_encoded) return text;
  std::ranges::replace(text, '+', ' ');
  return percent_decode(text);
}

bool parse_page(const std::string& body, remote::ListingPage& page) {
  pugi::xml_document document;
  const pugi::xml_node root = parse_xml(document, body, "ListBucketResult");
  const bool encoded = std::string_view(root.child_value("EncodingType")) == "url";
  page = {};
  for (const pugi::xml_node item : root.children("Contents")) {
    page.objects.push_back({decode_key(item.child_value("Key"), encoded),
                            item.child("Size").text().as_ullong(), item.child_value("ETag")});
  }
  for (const pugi::xml_node item : root.children("CommonPrefixes")) {
    page.folders.push_back(decode_key(item.child_value("Prefix"), encoded));
  }
  if (!root.child("IsTruncated").text().as_bool()) return !root.empty();
  page.next = root.child_value("NextContinuationToken");
  if (!page.next.empty()) return true;
  // A server that only has ListObjects version 1 continues after a key, not from a token.
  std::string last = decode_key(root.child_value("NextMarker"), encoded);
  if (last.empty() && !page.objects.empty()) last = page.objects.back().name;
  if (!page.folders.empty()) last = std::max(last, page.folders.back());
  page.next = std::string(kMarkerToken) + last;
  return !last.empty() && !root.child("KeyCount");
}

}  // namespace

net::Url Address::url_for(const std::string& bucket, const std::string& region) const {
  net::Url url = endpoint.value_or(net::Url{.origin = aws_origin("s3", region)});
  if (virtual_host.value_or(!endpoint && fits_host_name(bucket))) {
    url.origin.insert(url.origin.find("://") + 3, bucket + '.');
  } else {
    url.path += '/' + bucket;
  }
  return url;
}

Client::Client(remote::BucketPath path, const remote::Options& options, Settings settings)
    : Bucket(std::move(path), options),
      settings_(std::move(settings)),
      credentials_(settings_.find_credentials),
      region_(settings_.region) {
  transport_.ca_bundle = settings_.ca_bundle;
}

std::string ConditionSupport::format_etag(std::string_view tag, bool without_quotes) {
  std::string text(tag);
  if (without_quotes) std::erase(text, '"');
  return text;
}

bool Client::is_aws() const {
  const auto& endpoint = settings_.address.endpoint;
  return !endpoint || net::host_of(endpoint->origin).ends_with(".amazonaws.com");
}

// AWS, MinIO and R2 document that a listing shows every completed write.
StoreTraits Client::traits() const {
  const bool consistent =
      is_aws() || is_minio_ ||
      net::host_of(settings_.address.endpoint->origin).ends_with(".r2.cloudflarestorage.com");
  return {
      .immutable = immutable(), .lists_consistently = consistent, .modified_is_upload_time = true};
}

ConditionSupport& Client::condition_support() const {
  struct AllConditionSupport {
    std::mutex mutex;  // Guards by_bucket.
    std::map<std::string, ConditionSupport> by_bucket;
  };
  const net::Url url = settings_.address.url_for(path().bucket, settings_.region);
  auto& all = per_process<AllConditionSupport>();
  const std::scoped_lock lock(all.mutex);
  return all.by_bucket[url.origin + url.path];
}

WriteSafety Client::server_safety(std::string_view folder, Call& call) {
  if (is_aws()) return {};
  ConditionSupport& support = condition_support();
  if (support.probed) return support.safety;
  const auto lock = support.probing.take(call);
  if (!support.probed) {
    support.safety = probe_conditions(*this, folder, call);
    support.probed = true;
  }
  return support.safety;
}

std::string Client::identity() const {
  if (is_aws()) return name("");
  const auto& endpoint = settings_.address.endpoint;
  return fmt::format("s3+{}{}/{}", endpoint->origin, endpoint->path, name("").substr(5));
}

net::Request Client::request(std::string method, std::string_view key,
                             const net::Parameters& query) const {
  std::string target = '/' + net::percent_encode(path().full(key), "/");
  if (!query.empty()) target += '?' + net::encode_parameters(query);
  return {.method = std::move(method), .target = std::move(target)};
}

net::Request Client::download_request(std::string_view key, std::string_view version) const {
  net::Request get = request("GET", key);
  if (!version.empty()) get.headers.emplace_back("if-match", version);
  return get;
}

net::Request Client::delete_request(std::string_view key, std::string_view version) const {
  net::Request deletion = download_request(key, condition_support().format_etag(version));
  deletion.method = "DELETE";
  return deletion;
}

std::string Client::region() {
  const net::ForkSafeLock lock(mutex_);
  return region_;
}

net::Response Client::sign_and_send(net::Request request, const auth::Credentials& credentials,
                                    const std::string& region, Call& call) {
  const net::Url url = settings_.address.url_for(path().bucket, region);
  request.origin = url.origin;
  request.target.insert(0, url.path.empty() && request.target.starts_with('?') ? "/" : url.path);
  if (settings_.requester_pays) request.headers.emplace_back("x-amz-request-payer", "requester");
  if (!credentials.anonymous()) {
    // A spool's bytes are covered by their checksum, which is signed.
    const std::string hash =
        request.body.spool != nullptr ? "UNSIGNED-PAYLOAD" : net::hex(sha256(request.body.text));
    request.headers.emplace_back("x-amz-content-sha256", hash);
    sign(request, credentials, {region, "s3", net::wall_time() + clock_skew_.load()}, hash);
  }
  return net::exchange(request, transport_, call);
}

// HeadBucket names the region even if it denies access.
std::string Client::ask_for_region(const auth::Credentials& credentials, Call& call) {
  return std::string(sign_and_send({.method = "HEAD", .target = "/"}, credentials, region(), call)
                         .header(kRegionHeader));
}

bool Client::correct_region_or_clock(const net::Response& response, std::string named_region,
                                     const std::string& used_region) {
  if (response.code == "RequestTimeTooSkewed") {
    const auto server_time = net::parse_http_time(response.header("date"));
    if (server_time) clock_skew_ = *server_time - net::wall_time();
    return server_time.has_value();
  }
  if (response.status != 301 && response.status != 307 && response.status != 400) return false;
  if (const auto header = response.header(kRegionHeader); !header.empty()) {
    named_region = header;
  }
  if (!is_region(named_region) || named_region == used_region) return false;
  const net::ForkSafeLock lock(mutex_);
  region_ = named_region;
  return true;
}

net::Response Client::attempt(const net::Request& request, Call& call) {
  bool repeated = false;
  for (int corrections = 0;; ++corrections) {
    const auto credentials = credentials_.get(call);
    const std::string used_region = region();
    net::Response response = sign_and_send(request, *credentials, used_region, call);
    std::string named_region = read_error(response, credentials->secrets());
    if (response.status == 301 && named_region.empty() && response.header(kRegionHeader).empty())
      named_region = ask_for_region(*credentials, call);
    if (response.header("server") == "MinIO") is_minio_ = true;
    // Status 409 means a concurrent request for the same object. It is retried, except for a POST:
    // a multipart upload must then start again.
    if (response.status == 409 && request.method != "POST") response.transient = true;
    repeated = response.repeated = response.repeated || repeated;
    response.anonymous = credentials->anonymous();
    if (is_one_of(response.code, {"RequestTimeout", "SlowDown", "InternalError",
                                  "ServiceUnavailable", "OperationAborted", "BadDigest",
                                  "IncompleteBody", "XAmzContentChecksumMismatch"})) {
      response.transient = true;
    }
    if (response.ok() || corrections == kMaxCorrections) return response;
    const bool may_need_credentials =
        is_credentials_error(response) || (response.status == 403 && response.anonymous);
    if (!correct_region_or_clock(response, named_region, used_region) &&
        !(may_need_credentials && credentials_.renew_rejected(credentials, call))) {
      return response;
    }
    call.counters().retries += 1;
  }
}

// The reply to HEAD has no body, and so no error code. Neither has that of a plain file server.
bool Client::no_such_key(const net::Response& response) const {
  return response.status == 404 && is_one_of(response.code, {"NoSuchKey", ""});
}

bool Client::denied(const net::Response& response) const {
  return response.status == 403 && is_one_of(response.code, {"AccessDenied", ""});
}

std::string Client::advice(const net::Response& response) const {
  if (response.code == "NoSuchBucket") return "Check the bucket's name and the endpoint.";
  if (is_credentials_error(response))
    return "Renew the credentials, or set anon=true for public data.";
  if (response.status == 403 && response.anonymous) {
    return "The request was anonymous: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the "
           "option profile.";
  }
  if (response.status == 403) {
    return "Check the permissions; some buckets need anon=true or requester_pays=true.";
  }
  if (response.status / 100 == 3) return "Check the options region and endpoint.";
  if (lowercase(response.problem).find("checksum") != std::string::npos) {
    return "Try the option checksum=md5.";
  }
  return {};
}

net::Response Client::list_page(const std::string& prefix, bool recursive, const std::string& token,
                                remote::ListingPage& page, Call& call) {
  const auto ask = [&](net::Parameters query) {
    query.insert(query.end(), {{"encoding-type", "url"}, {"prefix", prefix}});
    if (!recursive) query.emplace_back("delimiter", "/");
    return send({.target = '?' + net::encode_parameters(query)}, call,
                [&](const net::Response& reply) { return parse_page(reply.body, page); });
  };
  if (token.starts_with(kMarkerToken)) return ask({{"marker", token.substr(kMarkerToken.size())}});
  if (!token.empty()) return ask({{"list-type", "2"}, {"continuation-token", token}});
  net::Response response = ask({{"list-type", "2"}});
  if (response.status == 501 || response.code == "InvalidArgument") {
    if (net::Response first_version = ask({}); first_version.ok()) return first_version;
  }
  // A server that serves objects but does not know the bucket itself cannot list.
  if (response.status == 404 && response.code.empty()) response.status = 501;
  return response;
}

std::optional<remote::ObjectVersion> Client::current_version(std::string_view key, Call& call) {
  const net::Response response = send(request("HEAD", key), call);
  if (response.status == 404) return remote::ObjectVersion{};
  if (response.transient) fail_with(response, "read", key);
  if (!response.ok()) return std::nullopt;
  return remote::ObjectVersion{
      version_of(response),
      std::string(response.header(fmt::format("x-amz-meta-{}", remote::kWriteIdName)))};
}

net::Checksum Client::checksum() const {
  return settings_.checksum.value_or(crc32c_ignored_ ? net::Checksum::md5 : net::Checksum::crc32c);
}

bool Client::put(const remote::Upload& upload, Call& call) {
  return upload_object(*this, upload, call);
}

std::vector<std::string> Client::remove_batch(std::vector<std::string> keys, Call& call) {
  for (const std::string& key : keys) abort_recorded_upload(*this, key, call);
  if (keys.size() < 2 || keys.size() > kMaxKeysPerDeletion) return keys;
  net::Request batch{.method = "POST", .target = "?delete="};
  std::string& text = batch.body.text = "<Delete><Quiet>true</Quiet>";
  for (const std::string& key : keys) {
    text += fmt::format("<Object><Key>{}</Key></Object>", escape_xml(path().full(key)));
  }
  text += "</Delete>";
  Bytes rest = as_bytes(text);
  batch.headers = {{"content-md5", to_base64(md5([&] { return std::exchange(rest, {}); }))}};

  const net::Response response = send(std::move(batch), call);
  if (response.transient) fail_with(response, "erase", keys.front());
  // Whatever went wrong, erasing one by one either works or says why not.
  pugi::xml_document document;
  const pugi::xml_node result = parse_xml(document, response.body, "DeleteResult");
  if (response.ok() && !result.empty() && result.child("Error").empty()) keys.clear();
  return keys;
}

}  // namespace headrace::s3
