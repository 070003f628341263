#pragma once

#include <span>

#include "format/hdf5/object_ref.h"
#include "format/metadata.h"

namespace headrace::hdf5 {

// Describes a dataset, except for its attributes. `ref` refers to `dataset`, and `groups` are its
// ancestors, the root first.
Metadata read_dataset(const ObjectRef& ref, hid_t dataset, std::span<const Handle> groups,
                      bool netcdf);

}  // namespace headrace::hdf5
