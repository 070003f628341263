#include "engine/run_tiles.h"

#include <optional>

#include "engine/source/spill.h"
#include "plan/steps.h"

namespace headrace {
namespace {

// Hands out tiles group by group, where a group is the smallest box of both whole tiles and whole
// objects. A lane is a position within one group, and each slot prefers one lane. So workers write
// to different objects where they can, which matters because writes to one file are serialised.
class TileQueue {
 public:
  // `levels` are the cell sizes of a Walk. The last is the tile's, and the one before it the
  // group's.
  TileQueue(const Box& box, const Window& window, std::vector<Dims> levels, Walk::Wanted wanted,
            const TileCallbacks& callbacks, Executor& executor)
      : window_(window),
        levels_(std::move(levels)),
        groups_(box, window, {levels_.begin(), levels_.end() - 1}, std::move(wanted)),
        lanes_(static_cast<std::size_t>(executor.schedule().concurrency.lanes)),
        callbacks_(callbacks),
        executor_(executor) {}

  bool next(int slot, Box& tile) {
    for (std::size_t offset = 0; offset < lanes_.size(); ++offset) {
      std::optional<Walk>& lane = lanes_[(static_cast<std::size_t>(slot) + offset) % lanes_.size()];
      while (next_in(lane, tile)) {
        if (!callbacks_.finished || !callbacks_.finished(tile)) return true;
        executor_.skip(tile.volume());
      }
    }
    return false;
  }

 private:
  bool next_in(std::optional<Walk>& lane, Box& tile) {
    while (!lane || !lane->next(tile)) {
      Box group;
      const bool found = groups_.next(group);
      executor_.skip(groups_.take_skipped());
      if (!found) return false;
      lane.emplace(group, window_, levels_);
    }
    return true;
  }

  const Window& window_;
  const std::vector<Dims> levels_;
  Walk groups_;
  std::vector<std::optional<Walk>> lanes_;
  const TileCallbacks& callbacks_;
  Executor& executor_;
};

void run_queue(TileQueue& queue, Source& source, const TileCallbacks& callbacks,
               Executor& executor) {
  executor.run({.next_tile = [&](int slot, Box& tile) { return queue.next(slot, tile); },
                .begin = callbacks.begin,
                .phases = callbacks.phases(source)});
}

}  // namespace

void run_tiles(const Box& box, const ArrayRegion& target, Source& source,
               const TileCallbacks& callbacks, Executor& executor) {
  const Schedule& schedule = executor.schedule();
  const Dims group = covering(schedule.tile, target.grid.shards);
  if (schedule.method != Schedule::Method::spill) {
    TileQueue queue(box, target.window, {group, schedule.tile}, callbacks.wanted, callbacks,
                    executor);
    return run_queue(queue, source, callbacks, executor);
  }

  auto& stored = dynamic_cast<ChunkedSource&>(source);
  Spill spill(stored, schedule, executor.jobs().limits().scratch());
  const Phase write_step = {
      .steps = [&](const Box& slab) { return stored.stored_steps(slab); },
      .run = [&](const Tile& /*slab*/, const Box& step, PrefetchBuffer* fetched,
                 Workspace& workspace) { spill.write_step(step, fetched, workspace); },
      .source = &stored};
  const Dims slab_group = covering(schedule.slab, target.grid.shards);
  Walk slabs(box, target.window, {slab_group, schedule.slab}, callbacks.wanted);
  for (Box slab; slabs.next(slab);) {
    executor.skip(slabs.take_skipped());
    executor.tick();
    if (callbacks.finished && callbacks.finished(slab)) {
      executor.skip(slab.volume());
      continue;
    }
    spill.begin(slab);
    executor.run({.next_tile = one_tile(slab), .phases = {write_step}, .counts_progress = false});
    TileQueue queue(slab, target.window, {slab_group, schedule.slab, group, schedule.tile}, {},
                    callbacks, executor);
    run_queue(queue, spill, callbacks, executor);
    spill.end(executor.call());
  }
}

}  // namespace headrace
