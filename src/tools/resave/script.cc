#include "tools/resave/script.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

namespace headrace {
namespace {

std::string shell_word(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(text);
  }
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + '\'';
}

std::string shell_operand(const std::string& path) {
  return shell_word(path.starts_with('-') ? "./" + path : path);
}

std::string dimension_names_flag(const DimensionNames& dims, const Call& call) {
  if (dims.empty()) return {};
  std::vector<std::string> names;
  for (const auto& name : dims) {
    if (!name || name->find_first_of(std::string_view(",\0", 2)) != std::string::npos) {
      call.warn("the scripts leave out dimension names that a list with commas cannot hold");
      return {};
    }
    names.push_back(*name);
  }
  const std::string list = fmt::format("{}", fmt::join(names, ","));
  return fmt::format(" --dimension-names{}{}", list.starts_with('-') ? '=' : ' ', shell_word(list));
}

}  // namespace

std::string reencode_script(const Metadata& target, const std::string& from, const std::string& to,
                            const Call& call) {
  std::string script = "zarrs_reencode";
  if (const Shape chunks = target.grid.chunks.to_shape(); !chunks.empty()) {
    script += fmt::format(" --chunk-shape {}", fmt::join(chunks, ","));
  }
  if (const auto shards = target.shards()) {
    script += fmt::format(" --shard-shape {}", fmt::join(*shards, ","));
  }
  return fmt::format("{}{} --validate {} {}\n", script, dimension_names_flag(target.dims, call),
                     shell_operand(from), shell_operand(to));
}

}  // namespace headrace
