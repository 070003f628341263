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
  std::string name = {};
  bool truncated = false;  // Only its first image has a directory.
  friend bool operator==(const Shaped&, const Shaped&) = default;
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
    const Json* const name = find_member(json, "name");
    if (name != nullptr && name->is_string()) shaped.name = name->get<std::string>();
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

std::string stated_axes(const Shaped& shaped) {
  std::string axes = shaped.axes;
  for (char& letter : axes) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
    if (letter < 'A' || letter > 'Z') return {};
  }
  return axes.size() == shaped.shape.size() ? axes : "";
}

// Names the axes that `page`, a series of one page, accounts for, and the others Q. Empty if
// extents of one leave it open which are Y and X.
std::string axes_by_page(const Shape& shape, const Series& page) {
  std::string axes(shape.size(), 'Q');
  if (shape.size() >= page.shape.size() &&
      std::equal(page.shape.rbegin(), page.shape.rend(), shape.rbegin())) {
    return axes.substr(page.axes.size()) + page.axes;
  }
  const std::optional<std::array<int, 5>> own = page_axes(shape, page.first.pixels);
  if (!own || (*own)[2] < 0 || (*own)[3] < 0) return {};
  for (std::size_t at = 0; at < own->size(); ++at) {
    if ((*own)[at] >= 0) axes[(*own)[at]] = "SZYXS"[at];
  }
  // Grey pixels may have an axis for their one sample.
  if (axes.ends_with("XQ") && axes.find('S') == std::string::npos) axes.back() = 'S';
  return axes;
}

Series shaped_series(File& file, const Shaped& shaped, Pages pages) {
  const Page first = read_page(file, file.directory(pages.directories.front()));
  Series series = stack(first, {}, std::move(pages));
  const std::string stated = stated_axes(shaped);
  series.axes = stated.empty() ? axes_by_page(shaped.shape, series) : stated;
  series.shape = shaped.shape;
  series.annotation.name = shaped.name;
  return series;
}

// Stacks pages that each describe themselves as `frame`. They are joined along the frame's first
// axis if that has extent one and is no axis of the page, and otherwise along a new one.
Series appended_frames(File& file, const Shaped& frame, Pages pages) {
  Series series = shaped_series(file, frame, std::move(pages));
  if (series.axes.empty() || series.shape.front() != 1 || series.axes.find_first_of("YXS") == 0) {
    series.shape.insert(series.shape.begin(), 1);
    if (!series.axes.empty()) series.axes.insert(0, "I");
  }
  series.shape.front() = series.pages.count();
  return series;
}

}  // namespace

std::optional<FoundSeries> read_shaped(File& file, Texts texts, const SeriesRequest& request) {
  if (find_shaped(texts) == nullptr) return std::nullopt;
  const std::vector<std::uint64_t>& offsets = file.pages();
  std::vector<Series> requested;
  std::int64_t total = 0;
  // The series that are one page each, and like the first.
  Pages frames = {file.pinned_file()};
  std::pair<Shaped, Pixels> first_kind;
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
    const std::pair kind = {*shaped, read_pixels(file, directory)};
    const std::optional<std::int64_t> count = planes_in(shaped->shape, kind.second);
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
    if (auxiliary) continue;
    if (total == 0) first_kind = kind;
    if (*count == 1 && kind == first_kind) frames.directories.push_back(offsets[at]);
    if (!request.wants(total++)) continue;
    if (!pages) pages = {file.pinned_file(), {offsets.begin() + at, offsets.begin() + at + used}};
    requested.emplace_back(shaped_series(file, *shaped, std::move(*pages))).index = total - 1;
  }
  if (total == 1 || frames.count() < total || first_kind.first.shape.size() == kMaxRank) {
    return all_of_them(std::move(requested), total);
  }
  if (!request.wants(0)) return FoundSeries();
  return FoundSeries{{appended_frames(file, first_kind.first, std::move(frames))}};
}

}  // namespace headrace::tiff
