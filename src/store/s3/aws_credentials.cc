#include "store/s3/aws_credentials.h"

#include "base/fail.h"
#include "base/os/os.h"
#include "store/net/crypto.h"
#include "store/s3/aws_providers.h"

namespace headrace::s3 {
namespace {

using auth::Source;

constexpr int kLongestRoleChain = 8;

// Its key lets roles that are assumed with it be shared.
std::optional<Source> keys_source(const auth::Credentials& keys, std::string_view where) {
  if (keys.access_key_id.empty()) return std::nullopt;
  if (keys.secret_access_key.empty()) {
    fail(ErrorKind::invalid_argument, "{} has an access key ID but no secret access key", where);
  }
  Source source = auth::fixed_source(keys);
  source.key = net::sha256(keys.access_key_id + ' ' + keys.secret_access_key + ' ' + keys.token);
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
    if (!profile["source_profile"].empty() && depth < kLongestRoleChain) {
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
