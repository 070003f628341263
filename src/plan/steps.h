// The sizes of the steps in which a tile is worked on: large enough that handing one out costs
// nothing, and small enough to keep every worker busy.
#pragma once

#include <vector>

#include "plan/job.h"

namespace headrace {

// The larger of `cell` and `unit` on each axis. As a level of a Walk, it never splits a unit.
Dims covering(const Dims& cell, const Dims& unit);

// How to read `desc` in boxes that have up to `span` job values on each axis.
ReadPlan plan_reading(const ArrayDesc& desc, const Dims& span, std::size_t value_size);

// The array as it is read back from a scratch file: raw, local and unsharded.
ArrayDesc spilled_desc(const ArrayDesc& desc, std::size_t value_size);

// The shape of a box of whole chunks with about `size` bytes. Only the bytes within `span` job
// values count. The box grows along the last axes first, up to one shard. With `beyond_shards`, it
// then grows by whole shards.
Dims group_chunks(const ArrayDesc& desc, const Dims& span, std::size_t value_size, double size,
                  bool beyond_shards);

}  // namespace headrace
