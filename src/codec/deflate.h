#pragma once

#include "codec/codec.h"

namespace headrace {

// Each writes its own wrapper and reads either, since programs mix up the two names.
CodecPointer gzip_codec(const Json& configuration);
CodecPointer zlib_codec(const Json& configuration);

}  // namespace headrace
