// Dimension scales, and NetCDF's dimensions, which are built on them.
#pragma once

#include <span>

#include "format/hdf5/library.h"
#include "headrace/array.h"

namespace headrace::hdf5 {

// Goes before a variable's name where a dimension has the same name, but other values.
inline constexpr std::string_view kNotCoordinate = "_nc4_non_coord_";

// Whether a dataset stands for a NetCDF dimension that is not a variable.
bool is_bare_dimension(hid_t dataset);
// Whether the NetCDF library has left its marks on a dataset or on its scales.
bool has_netcdf_marks(hid_t dataset);

struct Dimensions {
  DimensionNames names;
  // In NetCDF, all variables along an unlimited dimension are as long as the longest.
  Shape shape;
};

// `groups` lead from the root to the dataset.
Dimensions read_dimensions(hid_t dataset, std::span<const Handle> groups, bool netcdf);

}  // namespace headrace::hdf5
