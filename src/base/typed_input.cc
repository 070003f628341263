#include "headrace/detail/typed_input.h"

#include "base/fail.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/strings.h"

namespace headrace {

std::string expand_home(std::string path) {
  if (path != "~" && !os::with_slashes(path.substr(0, 2)).starts_with("~/")) return path;
  const std::string home = os::home_folder();
  if (home.empty()) {
    fail(ErrorKind::not_found, "{}: this user has no home folder. Give the whole path.", path);
  }
  return path.replace(0, 1, home);
}

std::string canonical_choice(std::string_view text) {
  text = trim(text);
  return text.starts_with('{') || text.starts_with('[') ? std::string(text) : lowercase(text);
}

std::string_view without_brackets(std::string_view text) {
  text = trim(text);
  for (const std::string_view pair : {"()", "[]", "{}"}) {
    if (!text.starts_with(pair[0]) || !text.ends_with(pair[1])) continue;
    text = trim(text.substr(1, text.size() - 2));
    if (text.size() > 1 && text.ends_with(',')) text.remove_suffix(1);
    break;
  }
  return text;
}

std::vector<std::string> split_extents(std::string_view text) {
  std::string list(without_brackets(text));
  for (const std::string_view times : {"x", "X", "×"}) {
    for (std::size_t at = list.find(times); at != list.npos; at = list.find(times, at))
      list.replace(at, times.size(), ",");
  }
  const bool by_spaces = list.find(',') == list.npos;
  std::vector<std::string> parts;
  for (const std::string_view part : split(list, by_spaces ? ' ' : ',')) {
    if (!by_spaces || !part.empty()) parts.emplace_back(trim(part));
  }
  return parts;
}

}  // namespace headrace
