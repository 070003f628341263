// The conventions by which a file describes how its pages form an array, and what their readers
// share. Each reader returns nothing if the file does not follow its convention. It also returns
// nothing, with a warning, if the description contradicts the pages.
#pragma once

#include <span>

#include "base/strings.h"
#include "format/tiff/series.h"

namespace headrace::tiff {

// The values of a page's ImageDescription tags.
using Texts = std::span<const std::string>;

// Reads tifffile's description, such as {"shape": [3, 512, 512]} on the first page of each series.
std::optional<FoundSeries> read_shaped(File& file, Texts texts, const SeriesRequest& request);
std::optional<FoundSeries> read_ome(File& file, Texts texts, const SeriesRequest& request);
std::optional<Series> read_imagej(File& file, const Directory& first, Texts texts);

// The result for a file that holds `count` series, all of which are images.
FoundSeries all_of_them(std::vector<Series> requested, std::int64_t count);

// Whether the page is a thumbnail, a level of a pyramid or a mask.
bool is_auxiliary(File& file, const Directory& directory);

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
std::nullopt_t ignore_description(const File& file, std::string_view kind, std::string_view why);

// Warns if some of the series' `planes` are in none of its runs.
void warn_of_missing_planes(const File& file, const Series& series, std::int64_t planes);

// Empty unless all of `text` is a finite number.
// The same for a number above zero.
std::optional<double> parse_positive(std::string_view text);

// Returns the value of the last of the `separators`-delimited parts that has the form key=value, or
// an empty one if there is none.
std::string_view setting(std::string_view text, std::string_view key,
                         std::string_view separators = "\r\n");

}  // namespace headrace::tiff
