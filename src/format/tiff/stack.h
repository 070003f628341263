// What the ways of describing a series have in common.
#pragma once

#include "format/tiff/series.h"

namespace headrace::tiff {

struct Axes {
  void add(char letter, std::int64_t extent) {
    letters.push_back(letter);
    shape.push_back(extent);
  }

  Shape shape = {};
  std::string letters = {};
};

// The planes along these axes are `pages`, in C order. Axes of extent one go, but for Y and X.
Series stack(const Page& first, const Axes& leading, Pages pages);

// For each of a page's layers, depth, height, width and interleaved samples, its axis in `shape`,
// or -1 if it has extent one. Empty unless `shape` ends with those that remain.
std::optional<std::array<int, 5>> page_axes(const Shape& shape, const Pixels& pixels);

// The product of the extents; kMostPages + 1 if that is larger, or one is not positive.
std::int64_t count_planes(const Shape& shape);

// `count` images that follow the one of page `index` without directories of their own. Empty if
// the file is not laid out so; an error if it is, but ends too soon.
std::optional<Pages> packed_pages(File& file, const Page& first, std::int64_t index,
                                  std::int64_t count);

// Warns that the file's description is set aside.
std::nullopt_t disregard(const File& file, std::string_view kind, std::string_view why);

// From the page's resolution, which counts pixels in a unit.
void add_resolution(File& file, const Directory& directory, const std::string& x_unit,
                    const std::string& y_unit, Series& series);

// Empty unless all of `text` is a finite number above zero.
std::optional<double> parse_positive(std::string_view text);

}  // namespace headrace::tiff
