#include "base/suggestion.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "base/strings.h"

namespace headrace {
namespace {

// Bounds the quadratic time of edit_distance(). A longer word is not a mistyped name.
constexpr std::size_t kMaxWordSize = 64;
// One or two letters would match too many names.
constexpr std::size_t kMinSubstringSize = 3;

// In lower case, and without dashes and the like.
std::string normalize_name(std::string_view word) {
  std::string letters = lowercase(word);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_' || c == ':' || c == ' '; });
  return letters;
}

// How many letters must be added, dropped, replaced, or exchanged with their neighbour.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  std::vector<std::size_t> above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replaced});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// Empty if the two are not similar. A misspelling is always nearer than a substring.
std::optional<std::size_t> name_distance(std::string_view a, std::string_view b) {
  if (a.size() > b.size()) std::swap(a, b);
  const std::size_t edits = edit_distance(a, b);
  if (edits <= b.size() / 3) return edits;
  const bool is_part = a.size() >= kMinSubstringSize && b.find(a) != std::string_view::npos;
  return is_part ? std::optional(kMaxWordSize + edits) : std::nullopt;
}

}  // namespace

std::string did_you_mean(std::string_view word, std::span<const std::string_view> names) {
  if (word.size() > kMaxWordSize) return "";
  const std::string letters = normalize_name(word);
  std::string sentence;
  std::size_t least = std::string::npos;
  for (const std::string_view name : names) {
    const std::size_t found = name_distance(letters, normalize_name(name)).value_or(least);
    if (found < least) {
      least = found;
      sentence = fmt::format(" Did you mean '{}'?", name);
    }
  }
  return sentence;
}

}  // namespace headrace
