// The value that stands for "missing" in a variable. NetCDF has it in the attribute _FillValue.
// In Zarr v2 xarray takes the array's fill value for it, and in Zarr v3 that attribute again, with
// floats in base64.
#pragma once

#include <string>

#include "meaning/dataset_model.h"

namespace headrace {

// Moves it to where the destination has it: into `attributes`, or the array's fill value.
void convert_missing_value(const std::string& path, ArrayModel& array, Json& attributes,
                           DatasetModel& dataset);

}  // namespace headrace
