// Decides what the axes of a new image are, and which of them are safe to downsample.
#pragma once

#include <string>

#include "headrace/copy.h"
#include "meaning/meaning.h"
#include "runtime/call.h"

namespace headrace {

// The name of an axis that is only known to be a sequence, such as that of a camera's frames.
inline constexpr const char* kSequenceAxis = "i";

// Both lists keep the order of the source.
struct ImageAxes {
  AxisList axes;  // With names, types, and the voxel size that the user gave.
  AxisList
      downsampled;  // The same, without the type of an axis that is only guessed to be spatial.
  std::string guess = {};    // Says so, if there is such an axis.
  std::string warning = {};  // The error that an image with several levels would get, if any.
};

// `stated` are the axes as the source and the user describe them. An extent of zero is one that
// will grow. Throws ErrorKind::invalid_argument if they make no image, or if the pyramid would
// average along an axis that may hold channels.
ImageAxes choose_image_axes(AxisList stated, const Shape& shape, const Pyramid& pyramid,
                            const Call& call);

}  // namespace headrace
