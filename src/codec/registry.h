#pragma once

#include <string_view>
#include <vector>

#include "codec/codec.h"

namespace headrace {

// By its Zarr v2 id or Zarr v3 name, with or without "numcodecs." in front.
CodecPointer make_codec(std::string_view name, const Json& configuration, const Items& input);

// From NAME[:LEVEL], such as "blosc-zstd:5". Null for "none".
CodecPointer parse_codec(std::string_view label, const Items& input);

// What the last of `codecs` hands on, if the first is given `input`.
Items output_of(const std::vector<CodecPointer>& codecs, Items input);

}  // namespace headrace
