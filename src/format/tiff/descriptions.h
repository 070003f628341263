// The conventions by which a file describes how its pages form an array, and what their readers
// share. Each reader returns nothing if the file does not follow its convention. It also returns
// nothing, with a warning, if the description contradicts the pages.
#pragma once

#include <span>

#include "format/tiff/series.h"

namespace headrace::tiff {

// The values of a page's ImageDescription tags.
using Texts = std::span<const std::string>;

// Reads tifffile's description, such as {"shape": [3, 512, 512]} on the first page of each series.
std::optional<Found> read_shaped(File& file, Texts texts, std::int64_t index);
std::optional<Found> read_ome(File& file, Texts texts, const Request& request);
std::optional<Series> read_imagej(File& file, const Directory& first, Texts texts);

// Whether the page is a thumbnail, a level of a pyramid or a mask.
bool is_auxiliary(File& file, const Directory& directory);

}  // namespace headrace::tiff
