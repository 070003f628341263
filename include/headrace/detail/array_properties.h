// Properties of an array that only the Python package asks for.
#pragma once

#include <string>

#include "headrace/array.h"

namespace headrace {

// For HDF5 and NetCDF, a JSON object with the type code of each numeric attribute, such as
// {"scale_factor": "f4"}. For other formats it is empty.
std::string attribute_types(const Array& array);

// Whether a read of part of a chunk fetches and decodes only that part, as with raw or blosc
// chunks without a checksum. If so, several tasks can share a huge chunk at no extra cost.
bool supports_partial_chunk_reads(const Array& array);

}  // namespace headrace
