#pragma once

#include <cstddef>

#include "format/hdf5/library.h"

namespace headrace::hdf5 {

// Throws ErrorKind::unsupported if the dataset's values lie in other files.
void require_within_file(hid_t creation);

// The library reads a virtual dataset's source as fill if it cannot open it, so this throws unless
// every source is there, in this file, and readable. Returns the size of their largest chunk.
std::size_t check_virtual_sources(hid_t dataset);

}  // namespace headrace::hdf5
