// TIFF's own compressors. Both decode in slices, however large a strip is.
#pragma once

#include "codec/codec.h"

namespace headrace::tiff {

// TIFF's own two compressions. Both decode in slices, however large a segment is. LZW also reads
// the variant from before TIFF 6.0.
CodecPointer lzw_codec();
CodecPointer packbits_codec();

}  // namespace headrace::tiff
