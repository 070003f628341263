#pragma once

#include <memory>

#include "codec/decompressor.h"

namespace headrace {

// For an .xz stream.
std::unique_ptr<Decompressor> xz_decompressor();
// For an .lzma stream, which liblzma calls "alone".
std::unique_ptr<Decompressor> lzma_decompressor();

}  // namespace headrace
