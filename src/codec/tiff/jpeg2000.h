// JPEG 2000 in TIFF, as Aperio's slides and Bio-Formats use it. OpenJPEG decodes it.
#pragma once

#include "codec/codec.h"
#include "codec/tiff/page_layout.h"

namespace headrace::tiff {

// Decodes a segment, which is a codestream or a JP2 file, to values that are big-endian if
// `swapped`. YCbCr is converted to RGB. The page's samples must be integers of up to 32 bits.
CodecPointer jpeg2000_codec(const PageLayout& page, bool swapped);

}  // namespace headrace::tiff
