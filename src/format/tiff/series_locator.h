// The Locator of a TIFF series.
#pragma once

#include <functional>

#include "format/metadata.h"
#include "format/tiff/series.h"

namespace headrace::tiff {

// Lists the pages of one of Series::other_files, which the series' runs index. It may be called on
// any thread.
using PageFinder = std::function<Pages(File&)>;

// Sets `grid`, `codecs`, `locator` and `has_native_chunks` in `metadata`, whose type, order, byte
// order and fill value must be set. A page's directory and segment table are read only when one of
// its chunks is needed.
void lay_out_series(Series series, PageFinder find_pages, Metadata& metadata);

}  // namespace headrace::tiff
