#pragma once

#include <memory>

#include "codec/codec.h"
#include "codec/decompressor.h"

namespace headrace {

// Writes an .xz stream, an older .lzma one or a raw one, and reads either of the first two for
// both.
CodecPointer lzma_codec(const Json& configuration);

// For an .xz stream.
std::unique_ptr<Decompressor> xz_decompressor();
// For an .lzma stream, which liblzma calls "alone".
std::unique_ptr<Decompressor> lzma_decompressor();

}  // namespace headrace
