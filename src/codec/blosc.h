#pragma once

#include "codec/codec.h"

namespace headrace {

// `value_size` serves where the configuration has no typesize.
CodecPointer blosc_codec(const Json& configuration, std::size_t value_size);

}  // namespace headrace
