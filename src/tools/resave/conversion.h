// Turns the options of resave into the spec of a copy.
#pragma once

#include <set>
#include <string>

#include "copy/spec/copy_spec.h"
#include "headrace/resave.h"

namespace headrace {

// Everything that resave writes, except for the RO-Crate and the scripts.
struct Conversion {
  copying::CopySpec spec;
  std::set<std::string> levels;  // The paths of the arrays that belong to images and label images.
};

// Reads the source's metadata and writes nothing. Throws if the source is not OME-Zarr.
// `destination` is the name of the destination's store.
Conversion describe_conversion(const Location& source, const std::string& destination,
                               const ResaveOptions& options, Call& call);

}  // namespace headrace
