// What there is to draw at a place, and what its metadata says of how.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headrace/group.h"
#include "meaning/image_axes.h"
#include "runtime/call.h"

namespace headrace::previewing {

using Colour = std::array<std::uint8_t, 3>;

struct ChannelStyle {
  std::optional<Colour> colour;
  bool active = true;
};

struct Subject {
  Array array;                              // At full resolution.
  std::string path;                         // From where the search began.
  ImageAxes axes;                           // One for each; a name or a type may be empty.
  std::vector<ChannelStyle> channels = {};  // Empty if not stated.
  bool labels = false;
  std::optional<double> missing = {};  // The value that stands for none.

  // For an OME-Zarr image, its group, the path to that, and the coarser levels within it.
  std::optional<Group> image = {};
  std::string image_path = {};
  std::vector<std::string> coarser = {};
};

// Throws if there is nothing that can be drawn.
Subject find_subject(const ArrayOrGroup& source, Call& call);

}  // namespace headrace::previewing
