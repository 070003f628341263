#include "engine/compare.h"

#include "engine/run_tiles.h"
#include "engine/target/tile_buffer.h"

namespace headrace {
namespace {

// The same tile of both arrays. Both use the target's chunks, so they can be compared bytewise.
struct TileBufferPair {
  TileBufferPair(const ArrayRegion& region, Bytes source_fill, std::int64_t capacity,
                 MemoryReservation& reservation)
      : source(region, {.source_fill = source_fill}, capacity, reservation),
        target(region, {.source_fill = region.metadata->fill.value()}, capacity, reservation) {}

  TileBuffer source;
  TileBuffer target;
};

}  // namespace

Job compare_job(const ArrayDesc& source, const ArrayRegion& target) {
  return {.goal = Job::Goal::compare,
          .count = target.count,
          .value_size = target.metadata->type.size,
          .source = source,
          .target = target.desc()};
}

void compare_region(Source& source, Bytes source_fill, ChunkedSource& target,
                    const DifferenceVisitor& on_difference, Executor& executor) {
  using ChunkState = TileBuffer::ChunkState;
  const ArrayRegion& region = target.region();
  const Grid& grid = region.grid;
  const DataType& type = region.metadata->type;
  const Schedule& schedule = executor.schedule();
  const bool same_fill = first_difference(source_fill, region.metadata->fill.value(), type) == 1;
  std::vector<std::unique_ptr<TileBufferPair>> pairs(
      static_cast<std::size_t>(schedule.concurrency.slots));

  const auto compare = [&](TileBufferPair& pair, const Box& part, const Dims& chunk) {
    const ChunkState first = pair.source.state(chunk);
    const ChunkState second = pair.target.state(chunk);
    if (first == ChunkState::unreadable || second == ChunkState::unreadable) return;
    if (first == ChunkState::all_fill && second == ChunkState::all_fill && same_fill) return;
    const auto at = static_cast<std::int64_t>(
        first_difference(pair.source.finish(part, chunk), pair.target.finish(part, chunk), type));
    if (at == grid.chunks.product()) return;
    on_difference(grid.object_of(chunk), each_axis(grid.rank(), [&](int a) {
                    return chunk[a] * grid.chunks[a] + at / grid.strides[a] % grid.chunks[a] -
                           region.window.start[a];
                  }));
  };
  const Phase comparison = {
      .steps = [&](const Box& tile) { return Walk(tile, region.window, schedule.chunk_steps); },
      .run =
          [&](const Tile& tile, const Box& step, PrefetchBuffer* /*fetched*/,
              Workspace& /*workspace*/) {
            region.window.for_each_cell(step, grid.chunks, [&](const Box& part, const Dims& chunk) {
              compare(*pairs[tile.slot], part, chunk);
            });
          }};
  const TileCallbacks callbacks = {
      .wanted =
          [&](const Box& box) {
            return !same_fill || source.may_hold(box) || target.may_hold(box);
          },
      .begin =
          [&](const Tile& tile) {
            std::unique_ptr<TileBufferPair>& pair = pairs[tile.slot];
            if (!pair)
              pair = std::make_unique<TileBufferPair>(region, source_fill, schedule.tile_chunks,
                                                      executor.reservation());
            pair->source.begin(tile.box);
            pair->target.begin(tile.box);
          },
      .phases =
          [&](Source& from) {
            return std::vector{
                read_phase(from, [&](int slot) -> Receiver& { return pairs[slot]->source; }),
                read_phase(target, [&](int slot) -> Receiver& { return pairs[slot]->target; }),
                comparison};
          }};
  run_tiles(region.all(), region, source, callbacks, executor);
}

}  // namespace headrace
