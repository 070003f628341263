// GeoTIFF's tags, and GDAL's notes on each band.
#pragma once

#include "format/tiff/annotation.h"
#include "format/tiff/page.h"

namespace headrace::tiff {

// Reads the coordinate system, the transform, and the bands' names, scales, offsets and units.
// Warns of what it cannot express.
Annotation read_geotiff(File& file, const Directory& directory, const Page& page);

}  // namespace headrace::tiff
