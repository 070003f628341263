// Reads and writes the metadata of a Zarr v3 array.
#pragma once

#include "base/json.h"
#include "format/metadata.h"

namespace headrace {

inline constexpr const char* kZarr3Node = "zarr.json";

Metadata parse_zarr3(const Json& document);
// Refuses a new array that Zarr v3 cannot describe.
void check_zarr3(const Metadata& metadata);
Json zarr3_document(const Metadata& metadata);

}  // namespace headrace
