#pragma once

#include "codec/codec.h"

namespace headrace {

// The format of .lz4 files, which imagecodecs calls lz4f.
CodecPointer lz4_frame_codec();
bool starts_lz4_frame(Bytes in);

}  // namespace headrace
