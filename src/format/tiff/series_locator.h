#pragma once

#include <functional>

#include "format/metadata.h"
#include "format/tiff/series.h"

namespace headrace::tiff {

// The pages of one of Series::others, to which its runs refer. Called on any thread.
using PageFinder = std::function<Pages(File&)>;

// Sets `grid`, `codecs`, `locator` and `real_chunks`, given the type, order, byte order and fill.
// A page's directory and tables are read when one of its chunks is first needed.
void lay_out_series(Series series, PageFinder find_pages, Metadata& metadata);

}  // namespace headrace::tiff
