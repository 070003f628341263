// The side files that a stream leaves in its array, image or plate. They describe the frames as
// they were acquired, so a copy takes them along only if it keeps all frames. stream/ reads and
// writes their contents.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "node/listing/tree.h"

namespace headrace {

inline constexpr const char* kAcquisitionKey = "headrace-acquisition.json";
inline constexpr const char* kFrameMetadataLeftOut =
    "the copy does not have its frames as they were acquired, so their metadata is left out";

// The key of the frame metadata's file with this number. They are numbered from zero, without gaps.
std::string frame_metadata_key(std::int64_t number);
// These two take a key at any depth.
bool is_frame_metadata_key(std::string_view key);
bool is_acquisition_key(std::string_view key);
// Finds the files without a listing. Takes one request if there is no frame metadata, and then
// returns none.
std::vector<SideFile> find_stream_files(Store& store, Call& call);

}  // namespace headrace
