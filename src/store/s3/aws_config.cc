#include "store/s3/aws_config.h"

#include "base/fail.h"
#include "base/os/os.h"
#include "base/strings.h"
#include "headrace/text.h"
#include "store/auth/provider.h"

namespace headrace::s3 {
namespace {

std::string config_path(const char* variable, std::string_view file) {
  std::string path = os::environment(variable).value_or(fmt::format("~/.aws/{}", file));
  if (path.starts_with("~/")) path.replace(0, 1, os::home_folder());
  return path;
}

std::optional<std::string> unless_empty(std::string text) {
  return text.empty() ? std::nullopt : std::optional(std::move(text));
}

// From "[ profile  'lab' ]" to "profile lab".
std::string section_title(std::string_view line, bool only_profiles) {
  const std::string_view title = trim(line.substr(1, line.find(']') - 1));
  if (only_profiles || title == "default") return "profile " + std::string(title);
  const std::size_t space = std::min(title.find_first_of(" \t"), title.size());
  std::string_view name = trim(title.substr(space));
  if (name.size() > 1 && name.front() == name.back() && (name[0] == '"' || name[0] == '\'')) {
    name = name.substr(1, name.size() - 2);
  }
  return fmt::format("{} {}", title.substr(0, space), name);
}

}  // namespace

std::string Profile::operator[](const std::string& setting) const {
  const auto found = settings.find(setting);
  return found == settings.end() ? "" : found->second;
}

AwsConfig::AwsConfig(const std::optional<std::string>& chosen) {
  read(config_path("AWS_CONFIG_FILE", "config"), /*only_profiles=*/false);
  read(config_path("AWS_SHARED_CREDENTIALS_FILE", "credentials"), /*only_profiles=*/true);
  sections_.try_emplace("profile default");
  profile_ = profile(
      chosen.value_or(os::environment("AWS_PROFILE")
                          .value_or(os::environment("AWS_DEFAULT_PROFILE").value_or("default"))));
}

void AwsConfig::read(const std::string& path, bool only_profiles) {
  std::string text;
  try {
    text = auth::read_file_if_present(path).value_or("");
  } catch (const Error& error) {
    // In a container, HOME is often another user's.
    if (error.kind() != ErrorKind::permission) throw;
  }
  parse_aws_config(text, only_profiles, sections_);
}

void parse_aws_config(std::string_view text, bool only_profiles, Sections& sections) {
  Profile* section = nullptr;
  std::string parent;  // A setting without a value, under which further indented ones nest.
  std::size_t parent_indent = 0;
  for (const std::string_view raw : split(text, '\n')) {
    const std::string_view line = trim(raw);
    const std::size_t equals = line.find('=');
    if (line.starts_with('[')) {
      section = &sections[section_title(line, only_profiles)];
      parent.clear();
    } else if (section != nullptr && equals != line.npos && line[0] != '#' && line[0] != ';') {
      const std::size_t indent = raw.find_first_not_of(" \t");
      const std::string name = lowercase(trim(line.substr(0, equals)));
      const std::string_view value = trim(line.substr(equals + 1));
      if (indent <= parent_indent) parent.clear();
      section->settings[parent + name] = value;
      if (value.empty() && parent.empty()) {
        parent = name + '.';
        parent_indent = indent;
      }
    }
  }
}

Profile AwsConfig::profile(const std::string& name) const {
  const auto found = sections_.find("profile " + name);
  if (found == sections_.end()) {
    fail(ErrorKind::invalid_argument, "the AWS profile '{}' is in neither {} nor {}",
         printable(name), config_path("AWS_CONFIG_FILE", "config"),
         config_path("AWS_SHARED_CREDENTIALS_FILE", "credentials"));
  }
  return {name, found->second.settings};
}

std::optional<std::string> AwsConfig::region() const {
  for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (auto value = os::environment(name)) return value;
  }
  return unless_empty(profile_["region"]);
}

std::optional<std::string> AwsConfig::endpoint(const std::string& service) const {
  const std::string ignore = os::environment("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS")
                                 .value_or(profile_["ignore_configured_endpoint_urls"]);
  if (lowercase(ignore) == "true") return std::nullopt;
  for (const char* name :
       {service == "s3" ? "AWS_ENDPOINT_URL_S3" : "AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"}) {
    if (auto value = os::environment(name)) return value;
  }
  const auto services = sections_.find("services " + profile_["services"]);
  if (services != sections_.end()) {
    if (auto value = unless_empty(services->second[service + ".endpoint_url"])) return value;
  }
  return unless_empty(profile_["endpoint_url"]);
}

bool is_region(std::string_view text) {
  return !text.empty() && text.size() < 64 && text.find_first_of(".~") == text.npos &&
         net::percent_encode(text) == text;
}

std::string aws_origin(std::string_view service, std::string_view region) {
  return fmt::format("https://{}.{}.amazonaws.com{}", service, lowercase(region),
                     region.starts_with("cn-") ? ".cn" : "");
}

}  // namespace headrace::s3
