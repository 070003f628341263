#include "store/s3/aws_providers.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/os.h"
#include "base/strings.h"
#include "store/auth/provider.h"
#include "store/net/crypto.h"
#include "store/s3/sigv4.h"
#include "store/s3/xml.h"

namespace headrace::s3 {
namespace {

using auth::Credentials;
using auth::string_member;

constexpr std::string_view kSts = "AWS STS";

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

// Quotes and backslashes work as in a shell. Nothing else does.
std::vector<std::string> split_command(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const char c = command[i];
    if (quote == 0 && (c == ' ' || c == '\t')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const char next = i + 1 < command.size() ? command[i + 1] : '\0';
    if (c == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == c)))) {
      words.back() += command[++i];
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (c == quote) {
      quote = 0;
    } else {
      words.back() += c;
    }
  }
  return quote == 0 ? words : std::vector<std::string>();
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
  net::Response response = auth::ask(request, sts.transport, call);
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
  net::Response response = auth::ask_metadata_service(request, probe, call);
  if (response.unreachable) return {.unanswered = true};

  // Without a session, this is version 1 of the protocol. A container can get no further, since
  // the session's reply does not survive the extra hop.
  const bool has_session = response.ok();
  if (!has_session &&
      lowercase(os::environment("AWS_EC2_METADATA_V1_DISABLED").value_or("")) == "true") {
    return {};
  }
  request =
      auth::request_to("GET", endpoint + "/latest/meta-data/iam/security-credentials/", kWhat);
  if (has_session) request.headers.emplace_back("x-aws-ec2-metadata-token", trim(response.body));
  response =
      auth::ask_metadata_service(request, has_session ? std::nullopt : std::optional(probe), call);
  if (!response.ok() && (!has_session || response.status == 404))
    return {.unanswered = response.status == 0};
  if (response.ok()) {
    request.target += net::percent_encode(trim(split(response.body, '\n').front()), "+=,@");
    response = auth::ask_metadata_service(request, std::nullopt, call);
  }
  if (!response.ok()) auth::fail_to_get_credentials(kWhat, response);
  return from_json(response.body, "Token", kWhat);
}

}  // namespace

auth::Source process_source(const std::string& command, const std::string& profile) {
  const auto fetch = [=](Call& call) {
    const std::string what = fmt::format("the credential_process of the AWS profile '{}'", profile);
    const std::vector<std::string> words = split_command(command);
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

auth::Source web_identity_source(const Role& role, const std::string& token_file, const Sts& sts) {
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

auth::Source assumed_role_source(const Role& role, auth::Source base, const Sts& sts) {
  std::string key =
      base.key.empty() ? "" : fmt::format("role {} {}", role_key(role, sts), base.key);
  const auto fetch = [role, sts, base = std::move(base)](Call& call) {
    const Credentials own = base.fetch(call);
    if (own.anonymous()) {
      fail(ErrorKind::permission, "found no credentials with which to assume the role {}",
           role.arn);
    }
    net::Request request = auth::form_request(sts.url, role_form("AssumeRole", role), kSts);
    sign(request, own, {sts.region, "sts", net::wall_time()},
         net::hex(net::sha256(request.body.text)));
    return ask_sts("AssumeRole", request, sts, own.secrets(), call);
  };
  return {fetch, std::move(key)};
}

std::optional<auth::Source> container_source() {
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
    const net::Response response = auth::ask_metadata_service(request, std::nullopt, call);
    if (!response.ok()) auth::fail_to_get_credentials(kWhat, response);
    return from_json(response.body, "Token", kWhat);
  };
  return auth::Source{fetch, "container " + *url};
}

std::optional<auth::Source> instance_source() {
  if (lowercase(os::environment("AWS_EC2_METADATA_DISABLED").value_or("")) == "true") {
    return std::nullopt;
  }
  const bool ipv6 =
      lowercase(os::environment("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE").value_or("")) == "ipv6";
  std::string endpoint = os::environment("AWS_EC2_METADATA_SERVICE_ENDPOINT")
                             .value_or(ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return auth::Source{
      [endpoint](Call& call) { return ask_instance(endpoint, auth::kQuickProbe, call); },
      "instance " + endpoint,
      [endpoint](Call& call) { return ask_instance(endpoint, auth::kPatientProbe, call); }};
}

}  // namespace headrace::s3
