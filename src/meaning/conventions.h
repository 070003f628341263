// Reads and writes the Meaning of an array.
//
// An array's own attributes may follow the conventions in attributes/, and the groups above it may
// say more (parent_meaning.h). Attributes that no convention claims are left as they are.
#pragma once

#include "base/json.h"
#include "meaning/attributes/attribute_conventions.h"
#include "meaning/meaning.h"

namespace headrace {

ArrayFacts facts_of(const Metadata& array);

// Returns what the array's own dimension names and attributes say. Makes no request.
Meaning read_meaning(const Metadata& array);
Meaning read_meaning(const Json& attributes, const DimensionNames& dims, const ArrayFacts& array);

// Changes the attributes of `source` into those of `target`, an array with this meaning. Each
// convention that they follow is rewritten if it would otherwise be wrong. What none of those can
// state is added in the convention of the target's format. A .npy file counts as Zarr.
void write_meaning(const Meaning& meaning, const DimensionNames& source_dims,
                   const ArrayFacts& source, const ArrayFacts& target, Json& attributes);

}  // namespace headrace
