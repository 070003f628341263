#pragma once

#include "codec/codec.h"

namespace headrace {

CodecPointer bz2_codec(const Json& configuration);

}  // namespace headrace
