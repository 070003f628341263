#pragma once

#include <span>

#include "format/hdf5/source.h"
#include "format/metadata.h"

namespace headrace::hdf5 {

// All but its attributes. `source` stands for `dataset`, to which `groups` lead from the root.
Metadata read_dataset(const Source& source, hid_t dataset, std::span<const Handle> groups,
                      bool netcdf);

}  // namespace headrace::hdf5
