#pragma once

#include "format/hdf5/library.h"

namespace headrace::hdf5 {

// Once for each time that the library starts, before check_lengths().
void register_places();

// The library clears as much memory as a variable-length value claims to need, and only then looks
// for the value. So this comes before reading an attribute of them, with items of `item_size`, and
// throws if they claim more than the file or our limit on metadata.
void check_lengths(hid_t attribute, std::size_t item_size);

}  // namespace headrace::hdf5
