// Where an array's values lie, as the xarray backend needs it to make coordinates.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/array.h"

namespace headrace {

struct AxisCoordinates {
  // Index i lies at origin + i * step. There is no step if it is unknown, or on a rotated map.
  std::optional<double> step;
  double origin = 0;
  std::string unit;
  std::vector<std::string> channel_names;  // Empty unless every channel along the axis has one.
};

// Whether a dimension of this name holds channels.
bool is_channel_axis(const std::string& name);

// One for each axis, from the array's own attributes.
std::vector<AxisCoordinates> coordinates_of(const Array& array);

}  // namespace headrace
