// Chooses the chunk and shard shapes of a new array.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "headrace/array.h"

namespace headrace {

// An array's chunk shape, and its shard shape if it is sharded.
struct Blocks {
  Shape chunks;
  std::optional<Shape> shards;
};

// Applies the rules in `layout`. `kept` holds the source's shapes, if it has any. Shapes that the
// user gave by position are not validated here, since Grid does that.
Blocks choose_blocks(const Shape& shape, const DimensionNames& dims, std::size_t value_size,
                     const Layout& layout, const std::optional<Blocks>& kept);

// One entry for each axis: the requested extent, or nothing if it is left to us.
using PartialExtents = std::vector<std::optional<std::int64_t>>;
// The entry of PartialExtents that requests the whole axis.
inline constexpr std::int64_t kWholeAxis = -1;
// Whether a user may request this extent. That includes kWholeAxis.
bool is_valid_extent(std::int64_t extent);

// Respells the blocking's axis names as in `names`, where they differ only in case. Throws for an
// unknown or repeated name, or an invalid extent.
Blocking with_canonical_axis_names(Blocking blocking, const std::set<std::string>& names);
// Arranges the extents of a blocking that names its axes in the order of `dims`.
PartialExtents named_extents(const Blocking& blocking, const DimensionNames& dims,
                             std::size_t rank);

// As choose_blocks(), but `chunks` and `shards` replace the extents in `layout`. On an axis without
// a request, a chunk has its default extent, adjusted to divide the shard, and a shard has the
// source's extent or else that of one chunk.
Blocks complete_blocks(const Shape& shape, std::size_t value_size, const Layout& layout,
                       PartialExtents chunks, PartialExtents shards,
                       const std::optional<Blocks>& kept);

}  // namespace headrace
