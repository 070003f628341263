#pragma once

#include "format/metadata.h"

namespace headrace {

// What NetCDF shows for values that were never written, unless the variable says otherwise.
Fill netcdf_default_fill(const DataType& type);

}  // namespace headrace
