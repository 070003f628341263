#pragma once

#include <optional>

#include "codec/codec.h"

namespace headrace {

// Decodes into `out`, and returns how much of it was used. Empty if it is too small.
using DecodeAttempt = FunctionRef<std::optional<std::size_t>(MutableBytes out)>;

// Codec::decode() for a format that need not state its size. For strings `capacity` is only a
// limit, so the buffer starts at `likely`, or at a guess if that is zero, and doubles until it
// fits.
Bytes decode_into_growing_buffer(Bytes in, std::size_t capacity, std::size_t likely,
                                 Workspace::Use use, Workspace& workspace, DecodeAttempt attempt);

}  // namespace headrace
