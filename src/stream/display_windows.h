// The display windows of a stream's channels. OME-Zarr requires them before there are any values,
// so they cover the type's whole range until the stream closes.
#pragma once

#include "base/json.h"
#include "headrace/data_type.h"
#include "headrace/location.h"
#include "runtime/call.h"

namespace headrace::streaming {

// Gives each channel of an image's attributes such a window.
void add_full_range_windows(Json& attributes, const DataType& type);
// Replaces those windows with ones that suit the stored values. All of the stream's images get the
// same, so that they can be compared. `images` are their paths below `location`. Returns false if
// it has changed nothing.
bool fit_display_windows(const Location& location, const std::vector<std::string>& images,
                         const DataType& type, bool sync, Call& call);

}  // namespace headrace::streaming
