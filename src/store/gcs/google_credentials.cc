#include "store/gcs/google_credentials.h"

#include <algorithm>

#include "base/base64.h"
#include "base/fail.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/strings.h"
#include "store/auth/provider.h"
#include "store/net/crypto.h"

namespace headrace::gcs {
namespace {

using auth::Credentials;
using auth::string_member;

constexpr const char* kTokenUrl = "https://oauth2.googleapis.com/token";
constexpr const char* kScope = "https://www.googleapis.com/auth/devstorage.read_write";
constexpr std::string_view kTokenService = "Google's token service";

// As a JSON Web Token has it: in the URL-safe alphabet, and without padding.
std::string to_base64_url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

Credentials from_reply(const std::string& body, std::string_view from) {
  const Json json = auth::parse_secret_json(body, fmt::format("what {} gave", from));
  Credentials credentials{.token = string_member(json, "access_token")};
  if (credentials.anonymous()) fail(ErrorKind::permission, "{} gave no access_token", from);
  if (const Json* lifetime = find_member(json, "expires_in");
      lifetime != nullptr && lifetime->is_number()) {
    const auto seconds = static_cast<std::int64_t>(std::clamp(lifetime->get<double>(), 0.0, 1e6));
    credentials.expiry = net::wall_time() + std::chrono::seconds(seconds);
  }
  return credentials;
}

// A service account's or a user's credentials file.
class KeyFile {
 public:
  KeyFile(std::string path, std::string_view text, net::TransportOptions transport)
      : path_(std::move(path)),
        json_(auth::parse_secret_json(text, path_ + ": this credentials file")),
        transport_(std::move(transport)) {}

  Credentials operator()(Call& call) const {
    const std::string type = field("type");
    if (type == "service_account") {
      const std::string assertion = signed_assertion();
      return request_token(
          {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"}, {"assertion", assertion}},
          {assertion}, call);
    }
    if (type == "authorized_user") {
      return request_token({{"grant_type", "refresh_token"},
                            {"client_id", field("client_id")},
                            {"client_secret", field("client_secret")},
                            {"refresh_token", field("refresh_token")}},
                           {field("client_secret"), field("refresh_token")}, call);
    }
    fail(ErrorKind::unsupported,
         "{}: credentials of the type '{}' are not supported. Give the option token, or a "
         "credentials callback.",
         path_, net::sanitise_server_text(type, {}));
  }

 private:
  std::string field(std::string_view key) const {
    std::string value = string_member(json_, key);
    if (value.empty())
      fail(ErrorKind::permission, "{}: this credentials file has no '{}'", path_, key);
    return value;
  }

  std::string token_url() const {
    const std::string url = string_member(json_, "token_uri");
    return url.empty() ? kTokenUrl : url;
  }

  std::string signed_assertion() const {
    const auto now = std::chrono::floor<std::chrono::seconds>(net::wall_time()).time_since_epoch();
    Json header = {{"alg", "RS256"}, {"typ", "JWT"}};
    if (const auto id = string_member(json_, "private_key_id"); !id.empty()) header["kid"] = id;
    const Json claims = {{"iss", field("client_email")},
                         {"scope", kScope},
                         {"aud", token_url()},
                         {"iat", now.count()},
                         {"exp", now.count() + 3600}};
    const std::string text = to_base64_url(header.dump()) + '.' + to_base64_url(claims.dump());
    const auto signature = sign_rsa_sha256(field("private_key"), text);
    if (!signature) fail(ErrorKind::permission, "{}: its private_key is not an RSA key", path_);
    return text + '.' + to_base64_url(*signature);
  }

  Credentials request_token(const net::Parameters& form, const std::vector<std::string>& secrets,
                            Call& call) const {
    net::Response response = auth::send_with_retries(
        auth::form_request(token_url(), form, kTokenService), transport_, call);
    if (response.ok()) return from_reply(response.body, kTokenService);
    if (response.status != 0) {
      const Json error = Json::parse(response.body, nullptr, false);
      response.code = net::sanitise_server_text(string_member(error, "error"), secrets);
      response.problem =
          net::sanitise_server_text(string_member(error, "error_description"), secrets);
    }
    auth::fail_to_get_credentials(fmt::format("{} with {}", kTokenService, path_), response);
  }

  std::string path_;
  Json json_;
  net::TransportOptions transport_;
};

auth::Source file_source(const std::string& path, const std::string& text,
                         const net::TransportOptions& transport) {
  return {KeyFile(path, text, transport), "google file " + sha256(text)};
}

Credentials ask_metadata_server(const std::string& host, std::chrono::seconds probe, Call& call) {
  constexpr std::string_view kWhat = "Google's metadata server";
  net::Request request = auth::request_to(
      "GET", "http://" + host + "/computeMetadata/v1/instance/service-accounts/default/token",
      kWhat);
  request.headers = {{"metadata-flavor", "Google"}};
  net::Response response = auth::query_metadata_service(request, probe, call);
  // The server exists, but its first token can take longer than the probe allows.
  if (response.status == 0 && !response.unreachable) {
    response = auth::query_metadata_service(request, std::nullopt, call);
  }
  if (response.ok()) return from_reply(response.body, kWhat);
  if (response.status == 0) return {.no_response = true};
  // Other clouds have something else at this address.
  if (response.header("metadata-flavor") != "Google" || response.status == 404) return {};
  auth::fail_to_get_credentials(kWhat, response);
}

}  // namespace

auth::Source find_google_source(const std::optional<std::string>& file, bool only_named,
                                const net::TransportOptions& transport) {
  if (const auto path = file ? file : os::environment("GOOGLE_APPLICATION_CREDENTIALS")) {
    return file_source(*path, auth::read_required_file(*path, "the Google credentials file"),
                       transport);
  }
  if (const auto folder = os::environment("CLOUDSDK_CONFIG"); folder || !only_named) {
    const std::string path = folder.value_or(os::settings_folder() + "/gcloud") +
                             "/application_default_credentials.json";
    if (const auto text = auth::read_file_if_present(path))
      return file_source(path, *text, transport);
  }
  const auto named = os::environment("GCE_METADATA_HOST");
  if ((only_named && !named) || lowercase(os::environment("NO_GCE_CHECK").value_or("")) == "true") {
    return auth::fixed_source({});
  }
  // An IP address, since looking up a name that does not exist can be slow.
  const std::string host = named.value_or("169.254.169.254");
  return {[host](Call& call) { return ask_metadata_server(host, auth::kShortProbeTimeout, call); },
          "google metadata " + host,
          [host](Call& call) { return ask_metadata_server(host, auth::kLongProbeTimeout, call); }};
}

}  // namespace headrace::gcs
