// How POSIX systems spell paths.
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <system_error>

#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/os/posix/api.h"
#include "base/strings.h"

namespace headrace::os {

std::string absolute(const std::string& path) {
  std::error_code error;
  std::string result;
  // ".." is left alone, since what it means depends on links.
  for (const auto& part : std::filesystem::absolute(path, error).relative_path()) {
    if (!part.empty() && part != ".") result += "/" + part.string();
  }
  if (error) fail_with(error.value(), path, "resolve");
  return result.empty() ? "/" : result;
}

std::string canonical(const std::string& path) {
  std::error_code error;
  const auto result = std::filesystem::weakly_canonical(absolute(path), error);
  return absolute(error ? path : result.string());
}

std::string parent(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos || path == "/") return {};
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string with_slashes(std::string_view path) { return std::string(path); }

std::size_t root_size(std::string_view path) { return path.starts_with('/') ? 1 : 0; }

std::string path_of_file_url(std::string rest) { return rest; }

std::string invalid_key_reason(std::string_view /*key*/) { return {}; }

std::string folded(std::string_view name) {
#ifdef __APPLE__
  return lowercase(name);
#else
  return std::string(name);
#endif
}

std::vector<std::string> temporary_folders() {
  return {environment("TMPDIR").value_or(""), "/var/tmp", "/tmp"};
}

std::string settings_folder() { return home_folder() + "/.config"; }

std::string home_folder() {
  if (auto home = environment("HOME")) return *home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  ::getpwuid_r(::getuid(), &entry, text.data(), text.size(), &found);
  return found != nullptr ? found->pw_dir : "";
}

}  // namespace headrace::os
