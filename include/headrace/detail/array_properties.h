// Properties of an array that only the Python package asks for.
#pragma once

#include <string>

#include "headrace/array.h"

namespace headrace {

// For HDF5 and NetCDF, a JSON object with the type code of each numeric attribute, such as
// {"scale_factor": "f4"}. For other formats it is empty.
std::string attribute_types(const Array& array);

// A JSON object that says how the array is stored, with those of these members that apply.
//
// For HDF5 and NetCDF:
// - "unlimited": whether each axis, from the first on, can grow without bound.
// - "chunks": the chunk shape.
// - "filters": a pair of a number and its settings for each HDF5 filter. Absent in NetCDF-3.
// - "enum" and "enum_name": a pair of a name and a value for each member, and the type's name.
//
// For Zarr, "codecs" lists a chunk's filters, compressors and checksums in encoding order. Each has
// its "name" in numcodecs, "is_filter", and its configuration for "zarr2" and for "zarr3".
std::string stored_encoding(const Array& array);

// Whether a read of part of a chunk fetches and decodes only that part, as with raw or blosc
// chunks without a checksum. If so, several tasks can share a huge chunk at no extra cost.
bool supports_partial_chunk_reads(const Array& array);

}  // namespace headrace
