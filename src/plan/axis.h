// The candidate extents of a tile along one axis, and what each leads to. The counts for a whole
// tile shape are the products of these over its axes, so the planner can afford to try thousands of
// shapes.
//
// A *grain* is the bytes of a source chunk that can only be decoded together, such as a blosc
// block.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/job.h"

namespace headrace {

struct AxisChoice {
  std::int64_t extent = 0;      // In the target's coordinates.
  std::int64_t chunks = 0;      // The most target chunks in a tile.
  std::int64_t objects = 0;     // The most target objects in a tile.
  std::int64_t span = 0;        // The most job values in a tile.
  bool splits_objects = false;  // Some target object is spread over several tiles.
  // Summed over all tiles along the axis:
  double tiles = 0;
  double visits = 0;   // Source chunks touched. A chunk counts once for each tile that touches it.
  double decoded = 0;  // Source values decoded.
};

// The extents worth trying, smallest first, up to `limit`. `grain` is in bytes.
std::vector<AxisChoice> axis_choices(const Job& job, int axis, std::size_t grain,
                                     std::int64_t limit);

// The counts for one extent. On a long axis they are extrapolated from the first tiles.
AxisChoice measure_axis(const Job& job, int axis, std::size_t grain, std::int64_t extent);

// The extent of a grain along this axis of a source chunk. It may be fractional, but is at least
// one.
double grain_extent(const Job& job, int axis, std::size_t grain);

}  // namespace headrace
