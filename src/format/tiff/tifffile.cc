// Reads the description that the Python package tifffile writes.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/dims.h"
#include "base/json.h"
#include "base/strings.h"
#include "format/tiff/descriptions.h"

namespace headrace::tiff {
namespace {

constexpr std::string_view kShaped = "description of a shape";

struct Shaped {
  Shape shape = {};
  std::string axes = {};
  bool truncated = false;  // Only its first image has a directory.
};

const std::string* find_shaped(Texts texts) {
  const auto found = std::ranges::find_if(texts, [](const std::string& text) {
    const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
    return text.starts_with("shape=") ||
           (text.starts_with('{') && has("\"shape\":") && !has("\"mibi."));
  });
  return found == texts.end() ? nullptr : &*found;
}

// Parses the form from before 2016, such as shape=(3, 512, 512).
std::optional<Shaped> parse_tuple(std::string_view text) {
  text = trim(text.substr(text.find('=') + 1));
  if (text.size() > kKiB || !text.starts_with('(') || !text.ends_with(')')) return std::nullopt;
  Shaped shaped;
  for (const std::string_view part : split(text.substr(1, text.size() - 2), ',')) {
    if (!trim(part).empty()) shaped.shape.push_back(parse_integer(trim(part)).value_or(0));
  }
  return shaped;
}

std::optional<Shaped> parse_shaped(const std::string& text) {
  if (text.starts_with("shape=")) return parse_tuple(text);
  try {
    const Json json = parse_json(text);
    const Json& shape = member(json, "shape");
    if (!shape.is_array()) return std::nullopt;
    Shaped shaped;
    for (const Json& extent : shape) shaped.shape.push_back(as_integer(extent, "shape"));
    const Json* const axes = find_member(json, "axes");
    if (axes != nullptr && axes->is_string()) shaped.axes = axes->get<std::string>();
    const Json* const truncated = find_member(json, "truncated");
    shaped.truncated = truncated != nullptr && *truncated == true;
    return shaped;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Returns how many pages the shape takes, or nothing if it does not consist of whole pages.
std::optional<std::int64_t> planes_in(const Shape& shape, const Pixels& pixels) {
  const auto axes = shape.size() <= kMaxRank ? page_axes(shape, pixels) : std::nullopt;
  if (!axes) return std::nullopt;
  Shape leading = shape;
  for (const int axis : *axes) {
    if (axis >= 0) leading[axis] = 1;
  }
  const std::int64_t count = count_planes(leading);
  return count <= kMaxPages ? std::optional(count) : std::nullopt;
}

std::string axes_of(const Shaped& shaped) {
  std::string axes = shaped.axes;
  for (char& letter : axes) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
    if (letter < 'A' || letter > 'Z') return {};
  }
  return axes.size() == shaped.shape.size() ? axes : "";
}

}  // namespace

std::optional<FoundSeries> read_shaped(File& file, Texts texts, std::int64_t index) {
  if (find_shaped(texts) == nullptr) return std::nullopt;
  const std::vector<std::uint64_t>& offsets = file.pages();
  FoundSeries found = {.count = 0};
  for (std::int64_t at = 0, used = 0; at < std::ssize(offsets); at += used) {
    file.call().check();
    const Directory directory = file.directory(offsets[at]);
    const std::vector<std::string> own = file.descriptions(directory);
    const std::string* const text = find_shaped(own);
    const bool auxiliary = at > 0 && is_auxiliary(file, directory);
    used = 1;
    if (auxiliary && text == nullptr) continue;
    const std::optional<Shaped> shaped = text == nullptr ? std::nullopt : parse_shaped(*text);
    if (!shaped)
      return ignore_description(file, kShaped, fmt::format("page {} has no valid one", at));
    const std::optional<std::int64_t> count =
        planes_in(shaped->shape, read_pixels(file, directory));
    if (!count)
      return ignore_description(file, kShaped, fmt::format("it does not fit page {}", at));

    const std::int64_t left = std::ssize(offsets) - at;
    std::optional<Pages> pages;
    if (*count > 1 && (shaped->truncated || left == 1)) {
      pages = packed_pages(file, read_page(file, directory), at, *count);
    }
    if (!pages && *count > left && shaped->truncated && left == 1) {
      file.refuse(ErrorKind::damaged,
                  "should hold {} images, but has only the first (truncated upload?)", *count);
    }
    if (!pages && *count > left) {
      return ignore_description(file, kShaped,
                                fmt::format("it needs {} pages and the file has {}", *count, left));
    }
    if (!pages) used = *count;
    if (auxiliary || found.count++ != index) continue;
    if (!pages) pages = {file.pinned_file(), {offsets.begin() + at, offsets.begin() + at + used}};
    found.series = stack(read_page(file, directory), {}, std::move(*pages));
    found.series->shape = shaped->shape;
    found.series->axes = axes_of(*shaped);
  }
  return found;
}

}  // namespace headrace::tiff
