#pragma once

#include <string>

#include "headrace/array.h"

namespace headrace {

// For HDF5 and NetCDF, a JSON object with the type code of each numeric attribute, such as
// {"scale_factor": "f4"}. For other formats it is empty.
std::string attribute_types(const Array& array);

}  // namespace headrace
