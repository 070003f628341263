// The tile loop that writing and comparing share, including the spill to scratch disk.
#pragma once

#include <functional>
#include <vector>

#include "engine/array_region.h"
#include "engine/executor.h"

namespace headrace {

// What a job does with its tiles.
struct TileCallbacks {
  // Whether a box of whole target objects may need any work. See Walk::Wanted.
  Walk::Wanted wanted = {};
  // Whether an earlier run did all the work in a box.
  std::function<bool(const Box&)> finished = {};
  // As Pass::begin.
  std::function<void(const Tile&)> begin = {};
  // Makes the phases that read from the given source: the job's own, or a Spill of it.
  std::function<std::vector<Phase>(Source&)> phases;
};

// Runs the phases on each of the schedule's tiles within `box`, in an order that keeps few of the
// target's objects open. If the schedule spills, `source` must be a ChunkedSource.
void run_tiles(const Box& box, const ArrayRegion& target, Source& source,
               const TileCallbacks& callbacks, Executor& executor);

}  // namespace headrace
