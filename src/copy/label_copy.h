// A copy into the "labels" group of an OME-Zarr image, which makes a label image of that image.
#pragma once

#include <optional>

#include "copy/spec/copy_spec.h"

namespace headrace::copying {

// Returns the spec of such a copy, or nothing if `destination` is no place for a label image. The
// spec's last step adds the complete label image to the list of the "labels" group, and creates
// that group if need be. Other writers may add theirs at the same time.
std::optional<CopySpec> describe_label(const CopySource& source, const Location& destination,
                                       const CopyOptions& options, Call& call);

}  // namespace headrace::copying
