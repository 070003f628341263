#pragma once

#include "codec/codec.h"

namespace headrace {

// Writes an .xz stream, an older .lzma one or a raw one, and reads either of the first two for
// both.
CodecPointer lzma_codec(const Json& configuration);

}  // namespace headrace
