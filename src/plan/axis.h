// A tile's extent on one axis, and what follows from it. What a tile shape costs is the product of
// these over its axes, so the planner can try thousands of shapes.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/job.h"

namespace headrace {

struct AxisChoice {
  std::int64_t extent = 0;   // In the target's coordinates.
  std::int64_t chunks = 0;   // The most target chunks in a tile,
  std::int64_t objects = 0;  // and the most target objects.
  std::int64_t span = 0;     // The most job values in a tile.
  bool splits_objects = false;
  // Summed over all tiles along the axis:
  double tiles = 0;
  double visits = 0;   // Source chunks met.
  double decoded = 0;  // Source values decoded.
};

// The extents worth trying, smallest first, up to `most`. `grain` is the bytes of a source chunk
// that can only be had together.
std::vector<AxisChoice> axis_choices(const Job& job, int axis, std::size_t grain,
                                     std::int64_t most);

AxisChoice measure_axis(const Job& job, int axis, std::size_t grain, std::int64_t extent);

// The extent that a grain has on this axis of a source chunk: a fraction, but at least one.
double grain_extent(const Job& job, int axis, std::size_t grain);

}  // namespace headrace
