// Tells the Python package which copies become label images.
#pragma once

#include "headrace/location.h"
#include "headrace/run.h"

namespace headrace {

// Whether a copy to `destination` becomes a label image of an existing OME-Zarr image. `labels` is
// Pyramid::labels. An ExternallyWrittenCopy cannot make one, since its levels may each need the
// source.
bool joins_image(const Location& destination, bool labels, const RunOptions& run = {});

}  // namespace headrace
