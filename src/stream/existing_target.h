// Opens what an earlier stream, or anything else, has stored.
#pragma once

#include "headrace/stream.h"
#include "stream/stream_target.h"

namespace headrace::streaming {

// Returns nothing if there is no array or group. Throws if `spec` does not match it. Its only
// writes complete the work of a killed stream or resize.
std::optional<StreamTarget> open_existing_target(const Location& location, const StreamSpec& spec,
                                                 Call& call);
// Implements frame_metadata(). Writes nothing.
std::vector<std::optional<std::string>> metadata_of_safe_frames(const Location& location,
                                                                Call& call);

}  // namespace headrace::streaming
