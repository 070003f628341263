// The shapes of a new array's chunks and shards.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "headrace/array.h"

namespace headrace {

struct Blocks {
  Shape chunks;
  std::optional<Shape> shards;
};

// `kept` is the source's, if it has any. Grid checks what the user gave.
Blocks choose_blocks(const Shape& shape, const DimensionNames& dims, std::size_t value_size,
                     const Layout& layout, const std::optional<Blocks>& kept);

// The extents that were asked for, on only some axes.
using SomeExtents = std::vector<std::optional<std::int64_t>>;
// Among those, all of the axis.
inline constexpr std::int64_t kWholeAxis = -1;

// With its axes spelled as among `names`, where case alone differs. Refuses any other name.
Blocking spelled_as(Blocking blocking, const std::set<std::string>& names);
// For a blocking that names its axes.
SomeExtents named_extents(const Blocking& blocking, const DimensionNames& dims, std::size_t rank);

// As choose_blocks(), with these extents in place of those that `layout` gives. Elsewhere chunks
// are as they would be unasked, but divide the shards; shards are as kept, or one chunk long.
Blocks complete_blocks(const Shape& shape, std::size_t value_size, const Layout& layout,
                       const SomeExtents& chunks, const SomeExtents& shards,
                       const std::optional<Blocks>& kept);

}  // namespace headrace
