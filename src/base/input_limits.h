// Past these, input is refused. docs/formats.md states them, with those on shapes in grid.cc.
#pragma once

#include <cstddef>

#include "base/bytes.h"

namespace headrace {

// One value of a fixed-width type.
inline constexpr std::size_t kLargestValue = 1 * kMiB;
// One metadata document, header or set of attributes.
inline constexpr std::size_t kLargestMetadata = 64 * kMiB;
// A chunk of strings, before compression.
inline constexpr std::size_t kLargestStringChunk = 2 * kGiB;

}  // namespace headrace
