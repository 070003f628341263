#include "store/gcs/gcs_client.h"

#include <algorithm>
#include <cctype>

#include "base/fail.h"
#include "base/strings.h"
#include "store/auth/provider.h"

namespace headrace::gcs {
namespace {

using auth::string_member;

// Downloads give their errors as plain text, and all else as JSON.
void read_error(net::Response& response, std::vector<std::string> secrets,
                std::string_view target) {
  if (response.status < 400) return;
  // An upload session's ID is a secret, since it is enough to write the object.
  if (const std::size_t at = target.find("upload_id="); at != target.npos) {
    secrets.emplace_back(split(target.substr(at + 10), '&').front());
  }
  const Json json = Json::parse(response.body, nullptr, false);
  if (const Json* error = find_member(json, "error")) {
    response.problem = net::sanitise_server_text(string_member(*error, "message"), secrets);
  } else if (!trim(response.body).starts_with('<')) {
    response.problem = net::sanitise_server_text(response.body, secrets);
  }
}

// The API writes 64-bit numbers as strings, and emulators do not always.
std::string number_member(const Json& object, std::string_view key) {
  const Json* const value = find_member(object, key);
  return value != nullptr && value->is_number_integer() ? value->dump()
                                                        : string_member(object, key);
}

bool parse_page(const std::string& body, remote::ListingPage& page) {
  const Json json = Json::parse(body, nullptr, false);
  page = {.next = string_member(json, "nextPageToken")};
  if (const Json* items = find_member(json, "items")) {
    for (const Json& item : *items) {
      const auto size = parse_integer(number_member(item, "size")).value_or(0);
      page.objects.push_back({string_member(item, "name"), static_cast<std::uint64_t>(size),
                              number_member(item, "generation")});
    }
  }
  if (const Json* prefixes = find_member(json, "prefixes")) {
    for (const Json& prefix : *prefixes) {
      if (prefix.is_string()) page.folders.push_back(prefix.get<std::string>());
    }
  }
  return json.is_object();
}

net::Parameters generation_condition(std::string_view version) {
  if (version.empty()) return {};
  return {{"ifGenerationMatch", std::string(version)}};
}

// From "bucket-owner-read" to "bucketOwnerRead".
std::string camel_case(std::string_view words) {
  std::string joined;
  for (const std::string_view word : split(words, '-')) {
    const std::size_t start = joined.size();
    joined += word;
    if (start > 0 && !word.empty())
      joined[start] = static_cast<char>(std::toupper(static_cast<unsigned char>(word[0])));
  }
  return joined;
}

// Google documents these headers for its XML API. The JSON API takes the same as parameters.
net::Parameters with_settings(net::Parameters query, const net::Headers& headers, const char* acl) {
  for (const auto& [name, value] : headers) {
    if (name == "x-goog-acl") query.emplace_back(acl, camel_case(value));
    if (name == "x-goog-encryption-kms-key-name") query.emplace_back("kmsKeyName", value);
  }
  return query;
}

}  // namespace

net::Request Client::with_user_headers(net::Request request) const {
  // Content-* headers would be taken to describe the request's own body. They go into
  // object_resource().
  std::ranges::copy_if(headers(), std::back_inserter(request.headers),
                       [](const auto& header) { return !header.first.starts_with("content-"); });
  return request;
}

Json Client::object_resource(std::string_view write_id) const {
  constexpr std::string_view kCustom = "x-goog-meta-";
  Json resource = {{"contentType", "application/octet-stream"}};
  for (const auto& [name, value] : headers()) {
    if (name == "cache-control" || name.starts_with("content-")) resource[camel_case(name)] = value;
    if (name == "x-goog-storage-class") resource["storageClass"] = value;
    if (name.starts_with(kCustom)) resource["metadata"][name.substr(kCustom.size())] = value;
  }
  if (!write_id.empty()) resource["metadata"][std::string(remote::kWriteIdName)] = write_id;
  return resource;
}

std::string Client::identity() const {
  const net::Url& endpoint = settings_.endpoint;
  if (endpoint.origin == kGoogleOrigin) return name("");
  return fmt::format("gs+{}{}/{}", endpoint.origin, endpoint.path, name("").substr(5));
}

net::Request Client::request(std::string method, std::string_view api, const std::string& object,
                             net::Parameters query) const {
  if (!settings_.user_project.empty()) query.emplace_back("userProject", settings_.user_project);
  return {
      .method = std::move(method),
      .origin = settings_.endpoint.origin,
      .target = fmt::format("{}{}/storage/v1/b/{}/o{}{}{}{}", settings_.endpoint.path, api,
                            path().bucket, object.empty() ? "" : "/", net::percent_encode(object),
                            query.empty() ? "" : "?", net::encode_parameters(query))};
}

net::Request Client::download_request(std::string_view key, std::string_view version) const {
  net::Parameters query = generation_condition(version);
  query.emplace_back("alt", "media");
  return request("GET", "", path().full(key), std::move(query));
}

net::Request Client::delete_request(std::string_view key, std::string_view version) const {
  return request("DELETE", "", path().full(key), generation_condition(version));
}

net::Request Client::upload_request(const remote::Upload& upload, const std::string& type) const {
  net::Parameters query = {{"uploadType", type}, {"name", path().full(upload.key)}};
  if (upload.condition) {
    query.emplace_back("ifGenerationMatch", upload.condition->empty() ? "0" : *upload.condition);
  }
  return with_user_headers(
      request("POST", "/upload", "", with_settings(std::move(query), headers(), "predefinedAcl")));
}

net::Request Client::compose_request(const remote::Upload& upload,
                                     const std::string& generation) const {
  net::Request compose = with_user_headers(request(
      "POST", "", path().full(upload.key),
      with_settings(generation_condition(generation), headers(), "destinationPredefinedAcl")));
  compose.target.insert(std::min(compose.target.find('?'), compose.target.size()), "/compose");
  return compose;
}

std::string Client::version_of(const net::Response& response) const {
  return std::string(response.header("x-goog-generation"));
}

net::Response Client::attempt(const net::Request& request, Call& call) {
  bool repeated = false;
  for (bool renewed = false;; renewed = true) {
    const auto credentials = credentials_.get(call);
    net::Request authorised = request;
    if (request.method == "GET" && !immutable())
      authorised.target = net::with_cache_buster(request.target);
    if (!credentials->anonymous()) {
      authorised.headers.emplace_back("authorization", "Bearer " + credentials->token);
    }
    net::Response response = net::exchange(authorised, transport_, call);
    read_error(response, credentials->secrets(), request.target);
    repeated = response.repeated = response.repeated || repeated;
    response.anonymous = credentials->anonymous();
    // Status 409 means a concurrent request for the same object.
    if (response.status == 409) response.transient = true;
    const bool may_need_credentials =
        response.status == 401 || (response.status == 403 && response.anonymous);
    if (!may_need_credentials || renewed || !credentials_.renew_rejected(credentials, call))
      return response;
    call.counters().retries += 1;
  }
}

// Only the message tells a missing bucket from a missing object.
bool Client::no_such_key(const net::Response& response) const {
  return response.status == 404 && !response.problem.starts_with("The specified bucket");
}

// An anonymous caller is refused with 401.
bool Client::denied(const net::Response& response) const {
  return response.status == 403 || (response.status == 401 && response.anonymous);
}

std::string Client::advice(const net::Response& response) const {
  if (response.status == 404) return "Check the bucket's name.";
  if (lowercase(response.problem).find("requester pays") != std::string::npos) {
    return "Name the project to bill with the option user_project.";
  }
  if (response.status != 401 && response.status != 403) return {};
  if (response.anonymous && settings_.endpoint.origin.starts_with("http:")) {
    return "The request was anonymous, since the machine's own credentials are never sent over "
           "plain http. Use https, or give the option token or credentials_file.";
  }
  if (response.anonymous) {
    return "The request was anonymous: set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth "
           "application-default login`.";
  }
  return response.status == 401 ? "Renew the credentials, or set anon=true for public data."
                                : "Check the account's permissions.";
}

net::Response Client::list_page(const std::string& prefix, bool recursive, const std::string& token,
                                remote::ListingPage& page, Call& call) {
  net::Parameters query = {{"prefix", prefix},
                           {"maxResults", "1000"},
                           {"fields", "items(name,size,generation),prefixes,nextPageToken"}};
  if (!recursive) query.emplace_back("delimiter", "/");
  if (!token.empty()) query.emplace_back("pageToken", token);
  return send(request("GET", "", "", std::move(query)), call,
              [&](const net::Response& reply) { return parse_page(reply.body, page); });
}

std::optional<remote::ObjectVersion> Client::current_version(std::string_view key, Call& call) {
  remote::ObjectVersion now;
  const auto response =
      send(request("GET", "", path().full(key), {}), call, [&](const net::Response& reply) {
        const Json json = Json::parse(reply.body, nullptr, false);
        const Json* const metadata = find_member(json, "metadata");
        now = {number_member(json, "generation"),
               metadata != nullptr ? string_member(*metadata, remote::kWriteIdName) : ""};
        return !now.version.empty();
      });
  if (response.transient) fail_with(response, "read", key);
  return response.ok() || no_such_key(response) ? std::optional(now) : std::nullopt;
}

}  // namespace headrace::gcs
