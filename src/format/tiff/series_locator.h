// The Locator of a TIFF series.
#pragma once

#include "format/metadata.h"
#include "format/tiff/series.h"

namespace headrace::tiff {

// Sets `grid`, `codecs`, `locator` and `has_native_chunks` in `metadata`, whose type, order, byte
// order and fill value must be set. A page's directory and segment table are read only when one of
// its chunks is needed.
void lay_out_series(Series series, Metadata& metadata);

}  // namespace headrace::tiff
