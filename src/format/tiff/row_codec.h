#pragma once

#include "codec/codec.h"
#include "format/tiff/page.h"

namespace headrace::tiff {

// Wraps a page's decompressor in all else that its rows went through: bit order, packing, byte
// order and predictor. It holds a few rows at a time, so it keeps the decompressor's slices.
CodecPointer row_codec(const Page& page, CodecPointer decompressor, bool swapped);

}  // namespace headrace::tiff
