#pragma once

#include "format/metadata.h"
#include "format/tiff/series.h"

namespace headrace::tiff {

// Sets `fill`, `dims` and `attributes` in `metadata`. Axes are named by their letters in lower
// case. The attributes look like this, with known units spelled as in OME-Zarr:
//   {"description": "ImageJ=...", "voxel_size": {"z": {"size": 2.5, "unit": "micrometer"}}}
void annotate(const File& file, const Series& series, Metadata& metadata);

}  // namespace headrace::tiff
