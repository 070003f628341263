#include "tools/resave/spelling.h"

#include "base/os/paths.h"
#include "base/strings.h"
#include "store/open_store.h"

namespace headrace {

std::string tidy_path(std::string_view path) {
  const std::string slashed = os::with_slashes(path);
  std::string tidy = slashed.substr(0, os::root_size(slashed));
  for (const std::string_view part : split(std::string_view(slashed).substr(tidy.size()), '/')) {
    if (part.empty() || part == ".") continue;
    if (!tidy.empty() && !tidy.ends_with('/')) tidy += '/';
    tidy += part;
  }
  return tidy;
}

std::string spell_below(const Location& root, const std::string& path) {
  if (root.url.find("://") != std::string::npos) return open_store(root)->name(path);
  return tidy_path(root.url + '/' + path);
}

std::string details_key(const Location& root, const std::string& path) {
  constexpr std::string_view kScheme = "s3://";
  const std::string name = spell_below(root, path);
  return name.starts_with(kScheme) ? name.substr(name.find('/', kScheme.size()) + 1) : name;
}

}  // namespace headrace
