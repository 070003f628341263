// The settings of AWS's own tools, from their configuration files and environment variables.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace headrace::s3 {

// One profile's settings. A nested one has a name such as "s3.addressing_style".
class Profile {
 public:
  // Empty if it is not set.
  std::string operator[](const std::string& setting) const;

  std::string name;
  std::map<std::string, std::string> settings;
};

using Sections = std::map<std::string, Profile>;  // By title, such as "profile lab".

// Adds one file's settings. In the credentials file, every section is a profile.
void parse_aws_config(std::string_view text, bool only_profiles, Sections& sections);

// What ~/.aws/config, ~/.aws/credentials and the AWS_ variables say.
class AwsConfig {
 public:
  // The profile in use is `chosen`, else AWS_PROFILE, else "default". One that is named must exist.
  explicit AwsConfig(const std::optional<std::string>& chosen);

  const Profile& profile() const { return profile_; }
  Profile profile(const std::string& name) const;

  std::optional<std::string> region() const;
  // `service` is "s3" or "sts".
  std::optional<std::string> endpoint(const std::string& service) const;

 private:
  void read(const std::string& path, bool only_profiles);

  Sections sections_;
  Profile profile_;
};

// Whether the text is safe to put in a host name as a region.
bool is_region(std::string_view text);
// Such as "https://s3.eu-west-1.amazonaws.com".
std::string aws_origin(std::string_view service, std::string_view region);

}  // namespace headrace::s3
