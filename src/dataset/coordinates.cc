#include "headrace/detail/coordinates.h"

#include <algorithm>

#include "meaning/conventions.h"
#include "node/array_state.h"

namespace headrace {

bool is_channel_axis(const std::string& name) { return axis_type_of(name) == "channel"; }

std::vector<AxisCoordinates> coordinates_of(const Array& array) {
  const Meaning meaning = read_meaning(array.state().metadata);
  const bool rotated = std::ranges::any_of(meaning.axes, &Axis::shear);
  std::vector<AxisCoordinates> axes;
  for (const Axis& axis : meaning.axes) {
    axes.push_back({rotated ? std::nullopt : axis.step, axis.origin, axis.unit, {}});
  }
  if (const auto axis = channel_axis(meaning.axes);
      axis && std::ranges::count(meaning.channels, "", &Channel::name) == 0) {
    for (const Channel& channel : meaning.channels)
      axes[*axis].channel_names.push_back(channel.name);
  }
  return axes;
}

}  // namespace headrace
