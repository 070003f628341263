// Reads and writes the Meaning of an array.
#pragma once

#include "meaning/meaning.h"
#include "runtime/call.h"

namespace headrace {

// Returns what the array's own dimension names and attributes say. Makes no request.
Meaning read_meaning(const Metadata& array);
// Adds what the groups above the array say: the OME-Zarr image of which it is a level, or the
// coordinate variables beside it.
Meaning read_meaning(const Array& array, Call& call);

}  // namespace headrace
