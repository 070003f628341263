// The sizes of the steps in which a tile is worked on: large enough that handing one out costs
// nothing, and small enough to keep every worker busy.
#pragma once

#include <vector>

#include "plan/job.h"

namespace headrace {

// On each axis, the larger of `cell` and `unit`: the cell of a level that keeps units whole.
Dims covering(const Dims& cell, const Dims& unit);

// How to read `desc` in boxes that have up to `span` job values on each axis.
ReadPlan plan_reading(const ArrayDesc& desc, const Dims& span, std::size_t value_size);

// A box of whole chunks with about `size` bytes, within shards or of whole shards. Only as much
// counts as lies within `span` job values. It grows along the last axes first.
Dims grown_from_chunk(const ArrayDesc& desc, const Dims& span, std::size_t value_size, double size,
                      bool beyond_shards);

}  // namespace headrace
