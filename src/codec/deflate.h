#pragma once

#include <memory>

#include "codec/codec.h"
#include "codec/decompressor.h"

namespace headrace {

// Each writes its own wrapper and reads either, since programs mix up the two names.
CodecPointer gzip_codec(const Json& configuration);
CodecPointer zlib_codec(const Json& configuration);

// For deflate streams without a wrapper, as in zip archives.
std::unique_ptr<Decompressor> raw_deflate_decompressor();
// What it keeps in a workspace.
std::size_t raw_deflate_memory();

}  // namespace headrace
