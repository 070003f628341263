#pragma once

#include <memory>

#include "codec/codec.h"
#include "codec/decompressor.h"

namespace headrace {

CodecPointer zstd_codec(const Json& configuration);

std::unique_ptr<Decompressor> zstd_decompressor();

}  // namespace headrace
