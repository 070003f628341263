#pragma once

#include "format/tiff/series_locator.h"

namespace headrace::tiff {

// The keys of the TIFF files at the store's root, in natural order. Empty if it cannot list, or is
// the destination of a copy.
std::vector<std::string> list_tiffs(Store& folder, Call& call);

// Makes `series`, which is that of the first of `keys`, the stack of them all. The result finds
// the pages of the others, and refuses a file of another shape or type.
PageFinder stack_files(Series& series, std::vector<std::string> keys);

}  // namespace headrace::tiff
