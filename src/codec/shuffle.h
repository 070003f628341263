#pragma once

#include "codec/codec.h"

namespace headrace {

// Stores the first byte of every element, then the second, and so on. Bytes after the last whole
// element stay where they are. `value_size` serves where the configuration has no elementsize.
CodecPointer shuffle_codec(const Json& configuration, std::size_t value_size);

}  // namespace headrace
