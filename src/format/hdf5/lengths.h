#pragma once

#include "format/hdf5/library.h"

namespace headrace::hdf5 {

// Registers the type conversion that check_lengths() needs. Call it once each time that libhdf5
// starts.
void register_places();

// Throws if an attribute's variable-length values, whose items have `item_size` bytes, claim more
// than the file's size or our limit on metadata. Call it before reading such an attribute: libhdf5
// allocates and clears as much memory as a value claims before it looks for the value.
void check_lengths(hid_t attribute, std::size_t item_size);

}  // namespace headrace::hdf5
