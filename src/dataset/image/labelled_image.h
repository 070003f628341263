// Finds the stored OME-Zarr image whose "labels" group contains a location.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dataset/image/pyramid_levels.h"

namespace headrace {

// What a label image takes over from its image, in the form of 0.4 and 0.5 whatever the version.
struct LabelledImage {
  struct Level {
    Shape shape;
    LevelTransform transform;
  };

  Location location;
  std::string
      label;  // The path of the location in the "labels" group. Empty for that group itself.
  Format format = Format::zarr3;
  std::string version = {};     // As the image states it.
  std::string multiscale = {};  // The first entry of its "multiscales", as JSON text.
  AxisList axes = {};
  std::vector<Level> levels = {};
};

// Returns the image if `location` is its "labels" group or directly in that. With `nested`, the
// location may also lie deeper, but not within a label image or an array. It makes no request
// unless a folder of the location is named "labels". Throws if the image's levels cannot be read.
std::optional<LabelledImage> find_labelled_image(const Location& location, bool nested, Call& call);

}  // namespace headrace
