// Finds a codec by its name in metadata or on the command line.
#pragma once

#include <string_view>
#include <vector>

#include "codec/codec.h"

namespace headrace {

// The codec with this Zarr v2 id or Zarr v3 name, with or without "numcodecs." in front. Throws
// ErrorKind::unsupported for an unknown one.
CodecPointer make_codec(std::string_view name, const Json& configuration, const ItemType& input);

// From NAME[:LEVEL], such as "blosc-zstd:5". Null for "none".
CodecPointer parse_codec(std::string_view label, const ItemType& input);

// The item type that the last of `codecs` passes on, if the first is given `input`.
ItemType output_of(const std::vector<CodecPointer>& codecs, ItemType input);

}  // namespace headrace
