// Dimension scales, and NetCDF's dimensions, which are built on them.
#pragma once

#include <span>

#include "format/hdf5/library.h"
#include "headrace/array.h"

namespace headrace::hdf5 {

// NetCDF puts this before the name of a variable that shares a dimension's name without being its
// coordinate variable.
inline constexpr std::string_view kNonCoordinatePrefix = "_nc4_non_coord_";

// Whether a dataset stands for a NetCDF dimension that is not a variable.
bool is_bare_dimension(hid_t dataset);
// Whether a dataset or one of its scales has attributes that the NetCDF library writes.
bool has_netcdf_marks(hid_t dataset);

struct Dimensions {
  DimensionNames names;
  // In NetCDF, all variables along an unlimited dimension are as long as the longest.
  Shape shape;
};

// `groups` are the dataset's ancestors, the root first.
Dimensions read_dimensions(hid_t dataset, std::span<const Handle> groups, bool netcdf);

}  // namespace headrace::hdf5
