// First the programs and services that issue temporary AWS credentials, and then the choice among
// them.
#include "store/s3/aws_credentials.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/strings.h"
#include "store/auth/provider.h"
#include "store/net/crypto.h"
#include "store/s3/sigv4.h"
#include "store/s3/xml.h"

namespace headrace::s3 {
namespace {

using auth::Credentials;
using auth::Source;
using auth::string_member;

constexpr std::string_view kSts = "AWS STS";

struct Role {
  std::string arn;
  // These may be empty.
  std::string session_name = {};
  std::string external_id = {};
  std::string duration_seconds = {};
};

// Where the Security Token Service is.
struct Sts {
  std::string url;
  std::string region;
  net::TransportOptions transport;
};

Credentials checked(Credentials credentials, const std::string& expiry, std::string_view from) {
  credentials.expiry = net::parse_iso_time(expiry);
  if (credentials.access_key_id.empty() || credentials.secret_access_key.empty() ||
      (!expiry.empty() && !credentials.expiry)) {
    fail(ErrorKind::permission, "{} gave no valid AccessKeyId, SecretAccessKey and Expiration",
         from);
  }
  return credentials;
}

Credentials from_json(std::string_view text, std::string_view token_key, std::string_view from) {
  const Json json = auth::parse_secret_json(text, fmt::format("what {} gave", from));
  return checked({string_member(json, "AccessKeyId"), string_member(json, "SecretAccessKey"),
                  string_member(json, token_key)},
                 string_member(json, "Expiration"), from);
}

net::Parameters role_form(const std::string& action, const Role& role) {
  net::Parameters form = {
      {"Action", action},
      {"Version", "2011-06-15"},
      {"RoleArn", role.arn},
      {"RoleSessionName", role.session_name.empty() ? "headrace" : role.session_name}};
  if (!role.external_id.empty()) form.emplace_back("ExternalId", role.external_id);
  if (!role.duration_seconds.empty()) form.emplace_back("DurationSeconds", role.duration_seconds);
  return form;
}

Credentials ask_sts(const std::string& action, const net::Request& request, const Sts& sts,
                    const std::vector<std::string>& secrets, Call& call) {
  net::Response response = auth::send_with_retries(request, sts.transport, call);
  read_error(response, secrets);
  if (!response.ok()) auth::fail_to_get_credentials(kSts, response);
  pugi::xml_document document;
  const pugi::xml_node found = parse_xml(document, response.body, action + "Response")
                                   .child((action + "Result").c_str())
                                   .child("Credentials");
  return checked({found.child_value("AccessKeyId"), found.child_value("SecretAccessKey"),
                  found.child_value("SessionToken")},
                 found.child_value("Expiration"), kSts);
}

std::string role_key(const Role& role, const Sts& sts) {
  return sts.url + ' ' + net::encode_parameters(role_form("", role));
}

// The container's token must not cross a network in the clear.
bool may_receive_token(std::string_view origin) {
  const std::string_view host = net::host_of(origin);
  const bool loopback =
      host.starts_with("127.") && host.find_first_not_of("0123456789.") == host.npos;
  return origin.starts_with("https:") || loopback || host == "localhost" || host == "[::1]" ||
         host == "169.254.170.2" || host == "169.254.170.23" || host == "[fd00:ec2::23]";
}

Credentials ask_instance(const std::string& endpoint, std::chrono::seconds probe, Call& call) {
  constexpr std::string_view kWhat = "the EC2 metadata service";
  net::Request request = auth::request_to("PUT", endpoint + "/latest/api/token", kWhat);
  request.headers = {{"x-aws-ec2-metadata-token-ttl-seconds", "300"}};
  net::Response response = auth::query_metadata_service(request, probe, call);
  if (response.unreachable) return {.no_response = true};

  // Without a session token, fall back to IMDSv1. A container may need that, because the reply with
  // the token does not survive the extra network hop.
  const bool has_session = response.ok();
  if (!has_session &&
      lowercase(os::environment("AWS_EC2_METADATA_V1_DISABLED").value_or("")) == "true") {
    return {};
  }
  request =
      auth::request_to("GET", endpoint + "/latest/meta-data/iam/security-credentials/", kWhat);
  if (has_session) request.headers.emplace_back("x-aws-ec2-metadata-token", trim(response.body));
  response = auth::query_metadata_service(request,
                                          has_session ? std::nullopt : std::optional(probe), call);
  if (!response.ok() && (!has_session || response.status == 404))
    return {.no_response = response.status == 0};
  if (response.ok()) {
    request.target += net::percent_encode(trim(split(response.body, '\n').front()), "+=,@");
    response = auth::query_metadata_service(request, std::nullopt, call);
  }
  if (!response.ok()) auth::fail_to_get_credentials(kWhat, response);
  return from_json(response.body, "Token", kWhat);
}

// Runs `command` without a shell.
Source process_source(const std::string& command, const std::string& profile) {
  const auto fetch = [=](Call& call) {
    const std::string what = fmt::format("the credential_process of the AWS profile '{}'", profile);
    const std::vector<std::string> words = os::split_words(command);
    if (words.empty()) fail(ErrorKind::invalid_argument, "{} has an unclosed quote", what);
    os::ProgramResult result;
    try {
      result = os::run_program(words, kMiB, [&] { call.check(); });
    } catch (const Error& error) {
      if (error.system_code() == 0) throw;
      fail(ErrorKind::permission, "{} failed: {}", what, error.what());
    }
    if (result.exit_status != 0) {
      fail(ErrorKind::permission, "{} ended with status {}", what, result.exit_status);
    }
    return from_json(result.output, "SessionToken", what);
  };
  return {fetch, "process " + command};
}

Source web_identity_source(const Role& role, const std::string& token_file, const Sts& sts) {
  const auto fetch = [=](Call& call) {
    const std::string action = "AssumeRoleWithWebIdentity";
    // The file is rotated, so it is read each time.
    const std::string token = auth::read_required_file(token_file, "the web identity token file");
    net::Parameters form = role_form(action, role);
    form.emplace_back("WebIdentityToken", token);
    return ask_sts(action, auth::form_request(sts.url, form, kSts), sts, {token}, call);
  };
  return {fetch, fmt::format("web identity {} {}", token_file, role_key(role, sts))};
}

Source assumed_role_source(const Role& role, Source base, const Sts& sts) {
  std::string key =
      base.key.empty() ? "" : fmt::format("role {} {}", role_key(role, sts), base.key);
  const auto fetch = [role, sts, base = std::move(base)](Call& call) {
    const Credentials own = base.fetch(call);
    if (own.anonymous()) {
      fail(ErrorKind::permission, "found no credentials with which to assume the role {}",
           role.arn);
    }
    net::Request request = auth::form_request(sts.url, role_form("AssumeRole", role), kSts);
    sign(request, own, {sts.region, "sts", net::wall_time()}, net::hex(sha256(request.body.text)));
    return ask_sts("AssumeRole", request, sts, own.secrets(), call);
  };
  return {fetch, std::move(key)};
}

// Empty unless the environment names a container's endpoint.
std::optional<Source> container_source() {
  auto url = os::environment("AWS_CONTAINER_CREDENTIALS_FULL_URI");
  if (const auto path = os::environment("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")) {
    url = "http://169.254.170.2" + *path;
  }
  if (!url) return std::nullopt;
  const auto fetch = [url = *url](Call& call) {
    constexpr std::string_view kWhat = "the container's credentials endpoint";
    net::Request request = auth::request_to("GET", url, kWhat);
    if (!may_receive_token(request.origin)) {
      fail(ErrorKind::invalid_argument, "{} must use https, or be on this machine", kWhat);
    }
    auto token = os::environment("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (const auto path = os::environment("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")) {
      token = auth::read_required_file(*path, "the container's token file");
    }
    if (token) request.headers.emplace_back("authorization", *token);
    const net::Response response = auth::query_metadata_service(request, std::nullopt, call);
    if (!response.ok()) auth::fail_to_get_credentials(kWhat, response);
    return from_json(response.body, "Token", kWhat);
  };
  return Source{fetch, "container " + *url};
}

// Gives anonymous credentials where there is no instance role. Empty if it is disabled.
std::optional<Source> instance_source() {
  if (lowercase(os::environment("AWS_EC2_METADATA_DISABLED").value_or("")) == "true") {
    return std::nullopt;
  }
  const bool ipv6 =
      lowercase(os::environment("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE").value_or("")) == "ipv6";
  std::string endpoint = os::environment("AWS_EC2_METADATA_SERVICE_ENDPOINT")
                             .value_or(ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return Source{
      [endpoint](Call& call) { return ask_instance(endpoint, auth::kShortProbeTimeout, call); },
      "instance " + endpoint,
      [endpoint](Call& call) { return ask_instance(endpoint, auth::kLongProbeTimeout, call); }};
}

// Ends a cycle of source_profile settings.
constexpr int kMaxRoleChain = 8;

// Empty if there are no keys. The source gets a Source::key, so that stores can share the roles
// that are assumed with it.
std::optional<Source> keys_source(const auth::Credentials& keys, std::string_view where) {
  if (keys.access_key_id.empty()) return std::nullopt;
  if (keys.secret_access_key.empty()) {
    fail(ErrorKind::invalid_argument, "{} has an access key ID but no secret access key", where);
  }
  Source source = auth::fixed_source(keys);
  source.key = sha256(keys.access_key_id + ' ' + keys.secret_access_key + ' ' + keys.token);
  return source;
}

std::optional<Source> environment_source() {
  return keys_source({os::environment("AWS_ACCESS_KEY_ID").value_or(""),
                      os::environment("AWS_SECRET_ACCESS_KEY").value_or(""),
                      os::environment("AWS_SESSION_TOKEN").value_or("")},
                     "the environment");
}

std::optional<Source> profile_keys(const Profile& profile) {
  return keys_source({profile["aws_access_key_id"], profile["aws_secret_access_key"],
                      profile["aws_session_token"]},
                     fmt::format("the AWS profile '{}'", profile.name));
}

// Finds the source that a profile describes, following source_profile for roles.
class ProfileReader {
 public:
  ProfileReader(const AwsConfig& config, const Sts& sts) : config_(config), sts_(sts) {}

  std::optional<Source> source(const Profile& profile, int depth = 0) const {
    if (!profile["role_arn"].empty()) return role_source(profile, depth);
    if (auto keys = profile_keys(profile)) return keys;
    if (const std::string command = profile["credential_process"]; !command.empty()) {
      return process_source(command, profile.name);
    }
    for (const char* setting : {"sso_session", "sso_start_url", "login_session"}) {
      if (!profile[setting].empty()) refuse(profile, "single sign-on");
    }
    return std::nullopt;
  }

 private:
  [[noreturn]] static void refuse(const Profile& profile, std::string_view feature) {
    fail(ErrorKind::unsupported,
         "the AWS profile '{0}' needs {1}. Use another profile with the line: credential_process = "
         "aws configure export-credentials --profile {0}",
         profile.name, feature);
  }

  Source role_source(const Profile& profile, int depth) const {
    if (!profile["mfa_serial"].empty()) refuse(profile, "a second factor");
    const Role role{profile["role_arn"], profile["role_session_name"], profile["external_id"],
                    profile["duration_seconds"]};
    if (const std::string file = profile["web_identity_token_file"]; !file.empty()) {
      return web_identity_source(role, file, sts_);
    }
    std::optional<Source> base;
    const std::string kind = profile["credential_source"];
    if (kind == "Environment") base = environment_source();
    if (kind == "EcsContainer") base = container_source();
    if (kind == "Ec2InstanceMetadata") base = instance_source();
    if (!profile["source_profile"].empty() && depth < kMaxRoleChain) {
      const Profile parent = config_.profile(profile["source_profile"]);
      base = profile_keys(parent);
      if (!base) base = source(parent, depth + 1);
    }
    if (!base) {
      fail(ErrorKind::invalid_argument,
           "the AWS profile '{}' has a role_arn, but no source_profile or credential_source that "
           "leads to credentials",
           profile.name);
    }
    return assumed_role_source(role, *base, sts_);
  }

  const AwsConfig& config_;
  const Sts& sts_;
};

}  // namespace

Source find_aws_source(const AwsConfig& config, bool profile_was_chosen,
                       const net::TransportOptions& transport) {
  std::string region = config.region().value_or("");
  if (!is_region(region)) region = "us-east-1";
  const Sts sts{config.endpoint("sts").value_or(aws_origin("sts", region)), region, transport};
  if (!profile_was_chosen) {
    if (auto source = environment_source()) return *source;
    if (const auto file = os::environment("AWS_WEB_IDENTITY_TOKEN_FILE")) {
      const Role role{os::environment("AWS_ROLE_ARN").value_or(config.profile()["role_arn"]),
                      os::environment("AWS_ROLE_SESSION_NAME").value_or("")};
      if (role.arn.empty()) {
        fail(ErrorKind::invalid_argument, "AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN too");
      }
      return web_identity_source(role, *file, sts);
    }
  }
  if (auto source = ProfileReader(config, sts).source(config.profile())) return *source;
  if (auto source = container_source()) return *source;
  return instance_source().value_or(auth::fixed_source({}));
}

}  // namespace headrace::s3
