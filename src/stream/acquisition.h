// How a stream's frames map to its arrays, where the arrays themselves do not show it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/metadata.h"
#include "store/store.h"

namespace headrace::streaming {

// The name of the axis whose indices are separate images.
inline constexpr const char* kPositionAxis = "p";

// It stays beside the data after the stream has closed. docs/internals.md has the format.
struct Acquisition {
  int frame_axes = 0;  // How many of the last axes, in the order of acquisition, belong to a frame.
  // The names of all axes in the order of acquisition. Empty if they are the stored ones, in their
  // order.
  std::vector<std::string> dims = {};
  // A name for each index of kPositionAxis. Empty if the stream's location is the array or image.
  std::vector<std::string> positions = {};
  // False if the first axis had its length from the start, as a list of positions has.
  bool grows = true;

  friend bool operator==(const Acquisition&, const Acquisition&) = default;
};

// Empty if `root` has no such file.
std::optional<Acquisition> read_acquisition(Store& root, Call& call);
void write_acquisition(Store& root, const Acquisition& acquisition, bool sync, Call& call);

// Expands a single word with a letter for each of `rank` axes, such as "tczyx".
DimensionNames split_axis_letters(DimensionNames dims, std::size_t rank);
// The name that an image's axis gets if the user calls it so.
std::string image_axis_name(const std::string& given);

}  // namespace headrace::streaming
