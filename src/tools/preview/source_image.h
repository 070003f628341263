// Finds the array to draw in the source of a preview, and the metadata that says how to draw it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dataset/ome/ome_axes.h"
#include "headrace/group.h"
#include "runtime/call.h"

namespace headrace::previewing {

using Colour = std::array<std::uint8_t, 3>;

// The display settings of one channel, from OME-Zarr's "omero".
struct ChannelStyle {
  std::optional<Colour> colour;
  bool active = true;
};

// The array to draw, with what its metadata says about it.
struct SourceImage {
  Array array;                              // The full resolution.
  std::string path;                         // The array's path from the source of the preview.
  AxisList axes;                            // One for each axis. A name or a type may be empty.
  std::vector<ChannelStyle> channels = {};  // Empty if the metadata states none.
  bool labels = false;
  std::optional<double> missing = {};  // The value that marks missing data.

  // These are set only for an OME-Zarr image.
  std::optional<Group> group = {};
  std::string group_path = {};
  std::vector<std::string> coarser_levels = {};  // Paths within the group, finest first.
};

// Throws if there is nothing that can be drawn.
SourceImage find_source_image(const ArrayOrGroup& source, Call& call);

}  // namespace headrace::previewing
