// Makes arrays of series.
#pragma once

#include "format/tiff/series.h"

namespace headrace::tiff {

Metadata array_of(File& file, Series series);

// Returns the array of the one series in `found`, which was read without naming an index. If there
// are other images, it warns of them and sets Metadata::image_set. `folder` is as in SeriesRequest.
Metadata array_of_first(File& file, FoundSeries found, std::vector<std::string> folder);

// Returns ImageSet::read for the images of this file.
decltype(ImageSet::read) image_reader(const File& file, std::vector<std::string> folder);

// The warning that only the first of a file's images is read. `advice` tells how to get another.
std::string first_of_several(const File& file, const FoundSeries& found, std::string_view advice);

}  // namespace headrace::tiff
