// Completes the display windows in an OME-Zarr image's "omero" from its values. OME-Zarr requires
// all of a window's `min`, `max`, `start` and `end`, and sources seldom state them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "engine/array_region.h"
#include "engine/job_group.h"

namespace headrace {

// An image of which some channels have no complete window.
struct IncompleteWindows {
  std::string finest;    // The path of the first level.
  std::string coarsest;  // That of the last, which may be the same.
  std::optional<std::size_t> channel_axis;
  std::vector<std::size_t> channels;
};
// `attributes` are those of the group at `path`. Returns nothing unless it is such an image.
std::optional<IncompleteWindows> find_incomplete_windows(const Json& attributes,
                                                         const std::string& path);

// What a sample shows of one channel's values.
struct ChannelRange {
  double min = 0;
  double max = 0;
  double start = 0;  // This and `end` leave out the outliers.
  double end = 0;
};
// Samples a channel of the image, whose levels these are. The result is all zero if it has no value
// that is not missing.
ChannelRange measure_channel(const IncompleteWindows& image, std::size_t channel,
                             const ArrayRegion& finest, const ArrayRegion& coarsest,
                             JobGroup& jobs);

// Adds what the windows lack, and keeps what they state. `ranges` has an entry for each of
// `image.channels`.
void complete_windows(Json& attributes, const IncompleteWindows& image,
                      std::span<const ChannelRange> ranges, const DataType& type);
// Removes the windows of all channels, if there are any.
void erase_windows(Json& attributes);

}  // namespace headrace
