#pragma once

#include <set>
#include <string>

#include "copy/spec/copy_spec.h"
#include "headrace/resave.h"

namespace headrace {

// What resave is to make of a dataset, but for the RO-Crate and scripts.
struct Conversion {
  CopySpec spec;
  std::set<std::string> levels;  // The paths of the arrays that belong to images and label images.
};

// Writes nothing. Refuses a source that is not OME-Zarr. `destination` is its store's name.
Conversion design_conversion(const Location& source, const std::string& destination,
                             const ResaveOptions& options, Call& call);

}  // namespace headrace
