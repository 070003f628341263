#include "plan/steps.h"

#include <cmath>
#include "codec/raw.h"

namespace headrace {
namespace {

// The bytes of values in one step. A local step is small enough to stay in the CPU cache. A remote
// step is larger, to spread the latency of a request over more bytes.
constexpr double kLocalStep = 1 * kMiB;
constexpr double kRemoteStep = 4 * kMiB;
// If a job wants more than this of one chunk and the codec can decode parts, the chunk is split
// into several steps, so that several workers can decode it.
constexpr double kMaxChunkPart = 8 * kMiB;
// Opening and placing a chunk costs about as much as moving this many bytes.
constexpr double kMinChunkCost = 4 * kKiB;
// The largest buffer for one request. A chunk that is larger still is read in several requests.
constexpr std::size_t kMaxFetchSize = 64 * kMiB;

// The extent in the array of `span` job values.
Dims array_extent(const ArrayDesc& desc, const Dims& span) {
  return each_axis(span.rank(),
                   [&](int axis) { return (span[axis] - 1) * desc.window.step[axis] + 1; });
}

double bytes_within(const Dims& cell, const Dims& bounds, std::size_t value_size) {
  auto bytes = static_cast<double>(value_size);
  for (int axis = 0; axis < cell.rank(); ++axis) {
    bytes *= static_cast<double>(std::min(cell[axis], bounds[axis]));
  }
  return bytes;
}

}  // namespace

Dims covering(const Dims& cell, const Dims& unit) {
  return each_axis(cell.rank(), [&](int axis) { return std::max(cell[axis], unit[axis]); });
}

ArrayDesc spilled_desc(const ArrayDesc& desc, std::size_t value_size) {
  const auto chunk = static_cast<std::size_t>(desc.grid.chunks.product()) * value_size;
  ArrayDesc spilled = {.grid = desc.grid,
                       .window = desc.window,
                       .codec = raw_codec()->traits(chunk),
                       .stored = true};
  spilled.grid.shards = spilled.grid.chunks;
  spilled.grid.slots_along = Dims(desc.grid.rank(), 1);
  return spilled;
}

Dims group_chunks(const ArrayDesc& desc, const Dims& span, std::size_t value_size, double size,
                  bool beyond_shards) {
  const Grid& grid = desc.grid;
  const Dims bounds = array_extent(desc, span);
  // Any part of a chunk costs at least its grain.
  const auto grain = static_cast<double>(desc.codec.grain);
  double bytes = std::max({bytes_within(grid.chunks, bounds, value_size), grain, kMinChunkCost});
  Dims cell = grid.chunks;
  const auto grow = [&](int axis, std::int64_t limit) {
    const std::int64_t useful = std::min(ceil_div(bounds[axis], cell[axis]), limit);
    const auto factor =
        static_cast<std::int64_t>(std::clamp(size / bytes, 1.0, static_cast<double>(useful)));
    // If the factor covers all that is wanted of this axis, take the shard's whole extent. That
    // avoids a short last step, and lets the cell grow beyond the shard below.
    cell[axis] *= factor == useful && limit == grid.slots_along[axis] ? limit : factor;
    bytes *= static_cast<double>(factor);
  };
  for (int axis = grid.rank() - 1; axis >= 0; --axis) grow(axis, grid.slots_along[axis]);
  for (int axis = grid.rank() - 1;
       axis >= 0 && beyond_shards && cell == covering(cell, grid.shards); --axis) {
    grow(axis, INT64_MAX);
  }
  return cell;
}

ReadPlan plan_reading(const ArrayDesc& desc, const Dims& span, std::size_t value_size) {
  const Grid& grid = desc.grid;
  const Dims bounds = array_extent(desc, span);
  Dims step = group_chunks(desc, span, value_size, desc.remote ? kRemoteStep : kLocalStep,
                           /*beyond_shards=*/!desc.remote);
  bool cut = false;
  const double largest = desc.stored ? kMaxChunkPart : kLocalStep;
  if (desc.codec.can_decode_part && bytes_within(grid.chunks, bounds, value_size) > largest) {
    cut = true;
    for (const std::int64_t index : slowest_first(grid.strides)) {
      const auto axis = static_cast<int>(index);
      const double excess = bytes_within(step, bounds, value_size) / largest;
      if (excess <= 1) break;
      const double extent = static_cast<double>(std::min(step[axis], bounds[axis])) / excess;
      step[axis] = static_cast<std::int64_t>(
          std::bit_floor(static_cast<std::uint64_t>(std::max(extent, 1.0))));
    }
  }
  ReadPlan read_plan = {.steps = {covering(step, grid.shards), covering(step, grid.chunks), step},
                        .whole_chunks = !desc.codec.can_decode_part,
                        .shares_objects = desc.stored && (desc.index_size > 0 || cut)};
  if (!desc.remote) return read_plan;

  // Size the fetch buffer. `byte_span` runs from the first to the last byte that a step wants of
  // one chunk, and includes the grains at both ends and the chunk's header.
  double chunks = 1;
  auto byte_span = static_cast<double>(value_size + 2 * desc.codec.grain + desc.codec.head + kKiB);
  for (int axis = 0; axis < grid.rank(); ++axis) {
    const std::int64_t extent = std::min(step[axis], bounds[axis]);
    chunks *= static_cast<double>(std::min(ceil_div(step[axis], grid.chunks[axis]),
                                           ceil_div(extent - 1, grid.chunks[axis]) + 1));
    byte_span += static_cast<double>((std::min(extent, grid.chunks[axis]) - 1) *
                                     grid.strides[axis] * value_size);
  }
  const auto whole = static_cast<double>(desc.max_encoded);
  // Part of a chunk is fetched only if that saves at least a quarter of it.
  const double each = desc.codec.can_decode_part && 4 * byte_span < 3 * whole ? byte_span : whole;
  const double limit = std::min(desc.codec.can_decode_part ? 2 * kMaxChunkPart : kMaxFetchSize,
                                static_cast<double>(desc.max_fetch_size));
  read_plan.fetch_size =
      Buffer::footprint(static_cast<std::size_t>(std::min(chunks * each, limit)));
  return read_plan;
}

}  // namespace headrace
