// The conventions of xarray and CF. xarray finds dimension names and missing values in different
// places in NetCDF, Zarr v2 and Zarr v3, so a copy between formats has to translate them.
#pragma once

#include <string>

#include "dataset/dataset_model.h"

namespace headrace {

// Marks the arrays that xarray treats as variables, and changes their dimension names, fill values
// and attributes so that xarray sees the same dataset in the copy as in the source. Call it after
// convert_ome(), which marks the arrays that belong to images.
void convert_xarray_variables(const Tree& tree, DatasetModel& dataset, Call& call);

// Does that for one stored array of any format, which the caller takes for a variable. In Zarr v2,
// a variable without a missing value gets no fill value, so all of its chunks are stored. Does
// nothing unless the destination is Zarr.
void convert_variable(const std::string& path, ArrayModel& array, DatasetModel& dataset);

// The next two functions are steps of those.

// Moves a variable's missing value to where xarray expects it in the destination's format: into
// `attributes`, or into the array's fill value.
void convert_missing_value(const std::string& path, ArrayModel& array, Json& attributes,
                           DatasetModel& dataset);

// Gives the unnamed axes of an HDF5 file the names that the NetCDF library generates for them, such
// as "phony_dim_0". xarray cannot open an array without dimension names.
void name_phony_dimensions(const Tree& tree, DatasetModel& dataset);

}  // namespace headrace
