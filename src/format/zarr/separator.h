#pragma once

#include "format/metadata.h"
#include "store/store.h"

namespace headrace {

// Zarr v2 arrays from before "dimension_separator" may have their chunks in nested folders, and
// taking the default would read them all as fill. This settles it from what is stored, where it
// can. A local array whose chunks all contradict the separator that it states is an error.
void find_separator(Store& store, Metadata& metadata, Call& call);

}  // namespace headrace
