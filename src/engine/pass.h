// Work, as the executor takes it: a sequence of tiles, each of which goes through the same phases.
#pragma once

#include <functional>
#include <vector>

#include "base/walk.h"
#include "engine/source/source.h"
#include "runtime/timing.h"

namespace headrace {

struct Tile {
  Box box;
  int slot = 0;  // No two tiles in progress have the same.
};

// The steps of a phase run in any order and at once, and all end before the tile's next phase.
struct Phase {
  std::function<Walk(const Box& tile)> steps;
  std::function<void(const Tile& tile, const Box& step, PrefetchBuffer* fetched,
                     Workspace& workspace)>
      run;
  // Set if the steps read from it.
  Source* source = nullptr;
  Work work = Work::decode;
};

struct Pass {
  // False at the end. These two are called one at a time, and must be quick.
  std::function<bool(int slot, Box& tile)> next_tile;
  std::function<void(const Tile& tile)> begin = {};
  std::vector<Phase> phases;
  // Whether the last phase's steps count as progress.
  bool counts_progress = true;
};

// For Pass::next_tile.
inline std::function<bool(int, Box&)> one_tile(const Box& box) {
  return [walk = Walk::whole(box)](int /*slot*/, Box& tile) mutable { return walk.next(tile); };
}

// Reads `source` into the receiver that `receiver_for` gives for the tile's slot.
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
