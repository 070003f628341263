// Conventions of NetCDF and xarray that both a copy and the xarray backend must follow.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/array.h"

namespace headrace {

// An array or a group of a dataset, as far as naming dimensions needs to know it.
struct DimensionedMember {
  std::string path;            // Such as "a/b". Empty for the root.
  std::optional<Shape> shape;  // Absent for a group.
  DimensionNames dims;         // May be empty, or name only some axes.
};

// Names every axis that has no name as the NetCDF library would, such as "phony_dim_0": within a
// group, the axes of one length share a name, unless they belong to one array. The numbers depend
// on the order of `members`, which must be the file's, and on all members being there.
void name_phony_dimensions(std::vector<DimensionedMember>& members);

}  // namespace headrace
