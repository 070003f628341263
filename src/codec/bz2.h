#pragma once

#include <memory>

#include "codec/codec.h"
#include "codec/decompressor.h"

namespace headrace {

CodecPointer bz2_codec(const Json& configuration);

std::unique_ptr<Decompressor> bz2_decompressor();

}  // namespace headrace
