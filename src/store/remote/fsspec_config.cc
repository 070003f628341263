#include "store/remote/fsspec_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <mutex>
#include <set>

#include "base/os/os.h"
#include "base/per_process.h"
#include "store/auth/provider.h"
#include "store/s3/aws_config.h"

namespace headrace::remote {
namespace {

constexpr const char* kEndpointKey = "endpoint_url";

std::string endpoint_among(const Json* arguments) {
  if (arguments == nullptr) return {};
  const Json* const client = find_member(*arguments, "client_kwargs");
  const std::string own = auth::string_member(*arguments, kEndpointKey);
  return own.empty() && client != nullptr ? auth::string_member(*client, kEndpointKey) : own;
}

std::string endpoint_in_file(const std::string& path, std::string_view protocol) {
  const std::string text = auth::read_file_if_present(path).value_or("");
  if (path.ends_with(".json"))
    return endpoint_among(find_member(Json::parse(text, nullptr, false), protocol));
  s3::Sections sections;
  s3::parse_aws_config(text, /*only_profiles=*/true, sections);
  return sections[fmt::format("profile {}", protocol)][kEndpointKey];
}

// Of two files that set it, the later in the alphabet wins.
std::optional<std::string> endpoint_in_folder(const std::string& folder,
                                              std::string_view protocol) {
  if (!os::can_list(folder)) return std::nullopt;
  std::set<std::string, std::greater<>> names;
  os::list_folder(folder, /*with_status=*/false, [&](const os::FolderEntry& entry) {
    if (entry.name.ends_with(".json") || entry.name.ends_with(".ini")) names.emplace(entry.name);
    return true;
  });
  for (const std::string& name : names) {
    std::string endpoint = endpoint_in_file(folder + '/' + name, protocol);
    if (!endpoint.empty()) return endpoint;
  }
  return std::nullopt;
}

// Remembers what the configuration files say, since a program may open thousands of stores.
// Thread-safe.
class FsspecFiles {
 public:
  std::optional<std::string> endpoint(const std::string& folder, std::string_view protocol) {
    const Key key(folder, protocol);
    const std::scoped_lock lock(mutex_);
    auto known = endpoints_.find(key);
    if (known == endpoints_.end()) {
      known = endpoints_.emplace(key, endpoint_in_folder(folder, protocol)).first;
    }
    return known->second;
  }

 private:
  using Key = std::pair<std::string, std::string>;  // A folder and a protocol.

  std::mutex mutex_;  // Guards endpoints_.
  std::map<Key, std::optional<std::string>> endpoints_;
};

}  // namespace

// In fsspec's order: the variable for this one argument, the variable for all arguments, then the
// files.
std::optional<std::string> fsspec_endpoint(std::string_view protocol) {
  std::string variable = fmt::format("FSSPEC_{}", protocol);
  std::ranges::transform(variable, variable.begin(),
                         [](unsigned char c) { return std::toupper(c); });
  if (auto endpoint = os::environment((variable + "_ENDPOINT_URL").c_str())) return endpoint;
  if (const auto text = os::environment(variable.c_str())) {
    const Json arguments = Json::parse(*text, nullptr, false);
    if (std::string endpoint = endpoint_among(&arguments); !endpoint.empty()) return endpoint;
  }
  const std::string folder =
      os::environment("FSSPEC_CONFIG_DIR").value_or(os::home_folder() + "/.config/fsspec");
  return per_process<FsspecFiles>().endpoint(folder, protocol);
}

}  // namespace headrace::remote
