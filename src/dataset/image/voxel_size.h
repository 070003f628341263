// Parses the physical size of a voxel from the user's option.
#pragma once

#include <optional>
#include <string_view>

#include "dataset/ome/ome_axes.h"

namespace headrace {

// Sets the sizes and units of `axes` from the text of Pyramid::voxel_size. Throws
// ErrorKind::invalid_argument if the text does not fit the axes.
void apply_voxel_size(std::string_view text, AxisList& axes);

// Whether that text gives sizes axis by axis, and not one size for all.
bool has_size_for_each_axis(std::string_view text);

// Returns the voxel size along `a` divided by that along `b`. Returns nothing if a size is unknown
// or the units cannot be compared.
std::optional<double> size_ratio(const Axis& a, const Axis& b);

}  // namespace headrace
