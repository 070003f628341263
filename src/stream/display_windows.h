// The display windows of a stream's channels. OME-Zarr requires them before there are any values,
// so they cover the type's whole range until the stream closes.
#pragma once

#include "base/json.h"
#include "format/metadata.h"
#include "headrace/location.h"
#include "runtime/call.h"

namespace headrace::streaming {

struct StreamedImages {
  Location location;
  std::vector<std::string> paths;  // Below `location`. None for a plain array.
  DataType type;
  Format format;
  bool sync;
};

// Gives each channel of an image's attributes such a window.
void add_full_range_windows(Json& attributes, const DataType& type);
// Replaces those windows with ones that suit the stored values. All images get the same, so that
// they can be compared. A failure is only a warning, since the frames are safe.
void fit_display_windows(const StreamedImages& images, const RunOptions& run);

}  // namespace headrace::streaming
