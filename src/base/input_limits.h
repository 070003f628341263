// Input beyond these limits is refused, so that a damaged file cannot claim an absurd amount of
// memory. docs/formats.md states them, together with the limits on shapes in format/grid.cc.
#pragma once

#include <cstddef>

#include "base/bytes.h"

namespace headrace {

// One value of a fixed-width type.
inline constexpr std::size_t kMaxValueSize = 1 * kMiB;
// One metadata document, header or set of attributes.
inline constexpr std::size_t kMaxMetadataSize = 64 * kMiB;
// A chunk of strings, before compression.
inline constexpr std::size_t kMaxStringChunkSize = 2 * kGiB;

}  // namespace headrace
