#pragma once

#include <string_view>

#include "codec/codec.h"

namespace headrace {

// crc32c, crc32, adler32, fletcher32 or jenkins_lookup3, each of which adds four bytes to a chunk.
// Null for another name.
CodecPointer checksum_codec(std::string_view name, const Json& configuration);

}  // namespace headrace
