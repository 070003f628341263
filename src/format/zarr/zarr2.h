// Reads and writes the metadata of a Zarr v2 array.
#pragma once

#include "base/json.h"
#include "format/metadata.h"
#include "store/store.h"

namespace headrace {

inline constexpr const char* kZarr2Array = ".zarray";
inline constexpr const char* kZarr2Attributes = ".zattrs";
inline constexpr const char* kZarr2Group = ".zgroup";

Metadata parse_zarr2(const Json& array);
// Sets the attributes from .zattrs. xarray's _ARRAY_DIMENSIONS is moved to the dimension names.
void parse_zarr2_attributes(Json attributes, Metadata& metadata);

// Refuses a new array that Zarr v2 cannot describe.
void check_zarr2(const Metadata& metadata);
Json zarr2_document(const Metadata& metadata);
Json zarr2_attributes(const Metadata& metadata);

// Zarr v2 arrays from before "dimension_separator" may have their chunks in nested folders, and
// assuming the default would read them all as fill. This infers the separator from the stored keys,
// where it can. It throws for a local array whose chunks all contradict the separator that it
// states.
void find_separator(Store& store, Metadata& metadata, Call& call);

}  // namespace headrace
