#pragma once

#include "format/metadata.h"
#include "format/tiff/series.h"

namespace headrace::tiff {

// Sets `fill`, `dims` and `attributes`. The axes are named by their letters in lower case, and the
// attributes are such as
//   {"description": "ImageJ=...", "voxel_size": {"z": {"size": 2.5, "unit": "micrometer"}}}
// with units spelled as in OME-Zarr where we know them.
void annotate(const File& file, const Series& series, Metadata& metadata);

}  // namespace headrace::tiff
