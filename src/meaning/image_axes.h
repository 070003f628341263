// What the axes of an image mean, in OME-Zarr's terms.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/array.h"

namespace headrace {

struct ImageAxis {
  std::string name;
  std::string type;                 // "time", "channel", "space" or another.
  std::optional<double> size = {};  // Of one voxel.
  std::string unit = {};
  double origin = 0;  // Of the first voxel's centre.

  bool spatial() const { return type == "space"; }
};
using ImageAxes = std::vector<ImageAxis>;

// The type that a name such as "z" or "Channel" stands for. Empty if it is not known.
std::string axis_type_of(std::string_view name);

// The axes of an array with these names, which may be missing, in its own order. Throws
// ErrorKind::invalid_argument if no order of them makes an image.
ImageAxes image_axes(const DimensionNames& dims, std::size_t rank);
// The places of the axes, in the order that an image must have them: time, channel, space.
std::vector<int> image_order(const ImageAxes& axes);
// Whether OME-Zarr allows them in some order, and whether in this one.
bool make_an_image(const ImageAxes& axes);
bool are_image_axes(const ImageAxes& axes);

DimensionNames names_of_image_axes(const ImageAxes& axes);
// Such as "c, y, x".
std::string format_axes(const ImageAxes& axes);

}  // namespace headrace
