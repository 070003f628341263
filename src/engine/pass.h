// How work is described to the executor. A pass is a sequence of tiles. Each tile goes through the
// same phases, such as "read" and then "encode", and each phase is cut into steps, which are boxes.
#pragma once

#include <functional>
#include <vector>

#include "base/walk.h"
#include "engine/source/source.h"
#include "runtime/timing.h"

namespace headrace {

// A box of the job that is processed as a unit.
struct Tile {
  Box box;
  int slot = 0;  // Differs among the tiles in progress, so it can index per-tile buffers.
};

// The steps of a phase run concurrently and in any order. All end before the tile's next phase.
struct Phase {
  std::function<Walk(const Box& tile)> steps;
  std::function<void(const Tile& tile, const Box& step, PrefetchBuffer* fetched,
                     Workspace& workspace)>
      run;
  // The source that the steps read, if any. The executor prefetches from it.
  Source* source = nullptr;
  Work work = Work::decode;  // How the steps' time is counted in the stats.
};

struct Pass {
  // Gives the next tile, or returns false at the end. This and `begin` are called with the
  // executor's lock held, and must be quick.
  std::function<bool(int slot, Box& tile)> next_tile;
  // Called when a tile gets its slot, before any of its steps.
  std::function<void(const Tile& tile)> begin = {};
  std::vector<Phase> phases;
  // Whether the last phase's steps count as progress.
  bool counts_progress = true;
};

// A Pass::next_tile that gives only this box.
inline std::function<bool(int, Box&)> one_tile(const Box& box) {
  return [walk = Walk::whole(box)](int /*slot*/, Box& tile) mutable { return walk.next(tile); };
}

// A phase that reads `source` into the receiver that `receiver_for` gives for the tile's slot.
inline Phase read_phase(Source& source, std::function<Receiver&(int slot)> receiver_for) {
  return {
      .steps = [&source](const Box& tile) { return source.steps(tile); },
      .run =
          [&source, receiver_for = std::move(receiver_for)](
              const Tile& tile, const Box& step, PrefetchBuffer* fetched, Workspace& workspace) {
            source.read(step, fetched, receiver_for(tile.slot), workspace);
          },
      .source = &source};
}

}  // namespace headrace
