// What the ways of describing a series have in common.
#pragma once

#include "format/tiff/series.h"

namespace headrace::tiff {

// Axes with their one-letter names, slowest first.
struct Axes {
  void add(char letter, std::int64_t extent) {
    letters.push_back(letter);
    shape.push_back(extent);
  }

  Shape shape = {};
  std::string letters = {};
};

// Makes a series whose planes are `pages`, in C order along the `leading` axes. Axes of extent one
// are dropped, except for Y and X.
Series stack(const Page& first, const Axes& leading, Pages pages);

// Maps a page's five axes (layers, depth, height, width and interleaved samples) to axes of
// `shape`, with -1 for those of extent one. Returns nothing unless `shape`, apart from extents of
// one, ends with the page's extents.
std::optional<std::array<int, 5>> page_axes(const Shape& shape, const Pixels& pixels);

// Returns the product of the extents, or kMaxPages + 1 if that is too large or an extent is not
// positive.
std::int64_t count_planes(const Shape& shape);

// Finds `count` uncompressed images that lie back to back, of which only the first, page `index`,
// has a directory. Returns nothing if the file is not laid out like that, and throws if it is but
// ends too soon.
std::optional<Pages> packed_pages(File& file, const Page& first, std::int64_t index,
                                  std::int64_t count);

// Warns that the file's description is ignored, and why.
std::nullopt_t disregard(const File& file, std::string_view kind, std::string_view why);

// Adds the spacings of Y and X from the page's resolution tags, which count pixels per unit.
void add_resolution(File& file, const Directory& directory, const std::string& x_unit,
                    const std::string& y_unit, Series& series);

// Empty unless all of `text` is a finite number above zero.
std::optional<double> parse_positive(std::string_view text);

}  // namespace headrace::tiff
