#pragma once

#include "codec/codec.h"
#include "format/tiff/page.h"

namespace headrace::tiff {

// Wraps a page's decompressor, and undoes everything else that its rows went through: bit order,
// packing, byte order and predictor. The values are big-endian if `swapped`. It converts a few rows
// at a time, so it never holds a whole segment unless the decompressor does.
CodecPointer row_codec(const Page& page, CodecPointer decompressor, bool swapped);

}  // namespace headrace::tiff
