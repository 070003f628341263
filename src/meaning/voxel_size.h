// Parses the physical size of a voxel, from the user's option or from an array's attributes.
#pragma once

#include <optional>
#include <string_view>

#include "format/metadata.h"
#include "meaning/ome_axes.h"

namespace headrace {

// Sets the sizes and units of `axes` from the text of Pyramid::voxel_size. Throws
// ErrorKind::invalid_argument if the text does not fit the axes.
void apply_voxel_size(std::string_view text, AxisList& axes);

// Sets the sizes and units that the array's attributes state. `axes[i]` describes the array's axis
// `kept_axes[i]`.
void read_voxel_size(const Metadata& array, const std::vector<int>& kept_axes, AxisList& axes);

// Returns the voxel size along `a` divided by that along `b`. Returns nothing if a size is unknown
// or the units cannot be compared.
std::optional<double> size_ratio(const Axis& a, const Axis& b);

}  // namespace headrace
