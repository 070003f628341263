#include "format/tiff/folder.h"

#include <algorithm>

#include "base/natural_order.h"
#include "base/strings.h"
#include "headrace/text.h"

namespace headrace::tiff {
namespace {

// Returns the series' pages with one entry for each plane, in the order of the planes.
Pages pages_in_order(Series& series) {
  if (series.pages.stride > 0) return std::move(series.pages);
  const Page& page = series.first;
  const auto [depth, height, width] = page.pixels.extents;
  const std::int64_t values = Dims(series.shape).product();
  Pages pages = {series.pages.file};
  pages.directories.resize(values / (page.pixels.samples * depth * height * width));
  for (const Run& run : series.runs) {
    std::copy_n(series.pages.directories.begin() + run.page, run.count,
                pages.directories.begin() + run.plane);
  }
  return pages;
}

}  // namespace

// Returns the keys of the TIFF files at the store's root, in natural order. Empty if the store
// cannot list, or is the destination of a copy.
std::vector<std::string> list_tiffs(Store& folder, Call& call) {
  std::vector<std::string> keys;
  const auto note = [&](const Entry& entry) {
    if (entry.key.starts_with(".headrace")) {
      keys.clear();
      return false;
    }
    const std::string lower = lowercase(entry.key);
    if (entry.is_folder || lower.starts_with('.') ||
        !(lower.ends_with(".tif") || lower.ends_with(".tiff"))) {
      return true;
    }
    if (std::ssize(keys) == kMostPages) {
      fail(ErrorKind::unsupported, "{}: has more than {} TIFF files", folder.name(), kMostPages);
    }
    keys.emplace_back(entry.key);
    return true;
  };
  if (!folder.list({.recursive = false}, note, call)) return {};
  std::ranges::sort(keys, naturally_before);
  return keys;
}

// Extends `series`, which was read from the first of `keys`, to the stack of all those files. The
// returned function finds the pages of the other files, and throws for one of another shape or
// type.
PageFinder stack_files(Series& series, std::vector<std::string> keys) {
  PageFinder find_pages = [shape = series.shape, type = series.first.type,
                           first = keys.front()](File& file) {
    Series own = read_series(file, {}).series.value();
    if (own.shape != shape || own.first.type != type) {
      file.refuse(
          ErrorKind::damaged,
          "is {} of {}, but the folder's first file, {}, is {} of {}. Move it out of the folder.",
          format_shape(own.shape), own.first.type.name(), first, format_shape(shape), type.name());
    }
    if (own.spans_files) {
      file.refuse(ErrorKind::damaged,
                  "is part of an OME-TIFF dataset that the folder's first file, {}, is not", first);
    }
    return pages_in_order(own);
  };
  series.pages = pages_in_order(series);
  const std::int64_t each = series.pages.count();
  series.runs.clear();
  series.runs.reserve(keys.size());
  for (std::int64_t file = 0; file < std::ssize(keys); ++file) {
    series.runs.push_back({.plane = file * each, .count = each, .file = file - 1});
  }
  series.shape.insert(series.shape.begin(), std::ssize(keys));
  if (!series.axes.empty()) series.axes.insert(0, "F");
  keys.erase(keys.begin());
  series.others = std::move(keys);
  return find_pages;
}

}  // namespace headrace::tiff
