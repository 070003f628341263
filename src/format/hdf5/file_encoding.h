#pragma once

#include <span>
#include <string>

#include "format/hdf5/library.h"

namespace headrace::hdf5 {

// Returns the value for Metadata::file_encoding. `groups` are the dataset's ancestors, the root
// first, among which NetCDF's named types are looked up.
std::string read_file_encoding(hid_t dataset, std::span<const Handle> groups, bool netcdf);

}  // namespace headrace::hdf5
