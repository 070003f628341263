#include "format/group_metadata.h"

#include <algorithm>

#include "base/strings.h"

namespace headrace {

bool is_member_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

bool is_member_path(std::string_view path) {
  return std::ranges::all_of(split(path, '/'), is_member_name);
}

std::optional<std::string> normalize_member_path(std::string_view path) {
  std::string normalized;
  for (const std::string_view part : split(path, '/')) {
    if (part.empty() || part == ".") continue;
    if (!is_member_name(part)) return std::nullopt;
    if (!normalized.empty()) normalized += '/';
    normalized += part;
  }
  return normalized;
}

std::string_view path_above(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string join_path(std::string_view above, std::string_view below) {
  std::string path(above);
  if (!above.empty() && !below.empty()) path += '/';
  return path += below;
}

}  // namespace headrace
