// The size of a voxel, as users and files state it.
#pragma once

#include <optional>
#include <string_view>

#include "format/metadata.h"
#include "meaning/image_axes.h"

namespace headrace {

// Sets the sizes and units that Pyramid::voxel_size gives. Throws ErrorKind::invalid_argument.
void apply_voxel_size(std::string_view text, ImageAxes& axes);

// Sets those that the array's attributes state. `axes` are its axes `kept_axes`.
void read_voxel_size(const Metadata& array, const std::vector<int>& kept_axes, ImageAxes& axes);

// How many times as long a voxel is along `a` as along `b`, if that is known.
std::optional<double> size_ratio(const ImageAxis& a, const ImageAxis& b);

}  // namespace headrace
