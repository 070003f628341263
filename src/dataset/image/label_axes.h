// Matches the axes of an array of labels with those of its image.
#pragma once

#include <cstddef>
#include <vector>

#include "dataset/image/labelled_image.h"

namespace headrace {

struct LabelMatch {
  static constexpr int kNoAxis = -1;

  std::size_t level = 0;  // The finest level of the image that the labels fit.
  // The image's axis for each axis of the labels, or kNoAxis for a surplus one of extent one.
  std::vector<int> axes;
  // Whether an axis that is taken for time would fit the channels as well.
  bool is_guess = false;
};

// Axes match by name. Those whose names the image does not have match by extent, and keep their
// order. The labels may lack any axis of extent one, and may lack or have extent one on any that is
// not spatial. Throws ErrorKind::invalid_argument if they fit no level.
LabelMatch match_label_axes(const AxisList& axes, const Shape& shape, const LabelledImage& image);

}  // namespace headrace
