#pragma once

#include <functional>
#include <vector>

#include "engine/executor.h"
#include "engine/region.h"

namespace headrace {

// What a job does with its tiles.
struct TileCallbacks {
  // Whether a box of whole target objects may need any work. See Walk::Wanted.
  Walk::Wanted wanted = {};
  // Whether an earlier run did all the work in a box.
  std::function<bool(const Box&)> finished = {};
  std::function<void(const Tile&)> begin = {};
  // For tiles that are read from this source, which may be a spill of the job's own.
  std::function<std::vector<Phase>(Source&)> phases;
};

// Takes `box` through the executor in the schedule's tiles, in an order that keeps few of the
// target's objects open. If the schedule spills, `source` must be a StoredSource.
void run_tiles(const Box& box, const Region& target, Source& source, const TileCallbacks& callbacks,
               Executor& executor);

}  // namespace headrace
