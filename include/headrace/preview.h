// Drawing an array or an image as a PNG.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "headrace/group.h"

namespace headrace {

enum class Projection { none, max, mean };

// Reads "max" or "mean".
Projection parse_projection(std::string_view text);

struct PreviewOptions {
  // Draws only this part, in the coordinates of the full resolution. Two of the remaining axes make
  // the picture, and channels are blended. Any other axis is sliced in its middle, or at its start
  // if it is time.
  Selection select = {};
  // Projects along the third spatial axis, or else the last that would be sliced. NaN is ignored.
  Projection projection = Projection::none;
  // The most pixels on a side. A smaller array is not enlarged.
  int size = 1024;
  // Gives each value a colour of its own, as an OME-Zarr label image gets anyway.
  bool labels = false;
  // A local file for the PNG, which is replaced in one step. Its name must end in ".png".
  std::optional<std::string> path = {};
};

struct Preview {
  std::string png;  // The bytes of the file.
  std::int64_t width = 0;
  std::int64_t height = 0;
  // What is shown, such as "2 [0, :, 31, :, :]; contrast 96 to 1210, 102 to 873".
  std::string description;
  Stats stats;
};

// Draws an array of booleans, integers or floats, with the contrast set from the values shown.
// Of an OME-Zarr image it reads the level that fits the size; of a plate, a well or a series, the
// first image; of any other group, the largest array.
Preview preview(const ArrayOrGroup& source, const PreviewOptions& options = {},
                const RunOptions& run = {});

}  // namespace headrace
