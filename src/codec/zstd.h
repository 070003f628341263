#pragma once

#include "codec/codec.h"

namespace headrace {

CodecPointer zstd_codec(const Json& configuration);

}  // namespace headrace
