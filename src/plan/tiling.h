// The search for the tile shape that moves a job fastest within its resources.
//
// A small tile takes little memory, but a source chunk that several tiles overlap is decoded once
// for each. A large tile avoids that, but leaves memory for fewer workers and falls out of the CPU
// cache. The search estimates the time for each shape that it tries, and keeps the fastest.
//
// Invariants:
// - A tile is a box of whole target chunks, so each of those is encoded once.
// - The search starts from the tile of one chunk and accepts only improvements. So it finds a
//   schedule whenever that tile fits, and that tile's memory is the job's minimum under every
//   limit.
// - The cost model only ranks shapes that fit. A wrong estimate makes a job slower, but cannot make
//   it exceed its limit: allocate_concurrency() alone decides what fits.
#pragma once

#include "plan/job.h"

namespace headrace {

// Plans tiles that are read straight from the source.
PlanResult plan_tiles(const Job& job, const Resources& resources);

// Plans tiles that are read from a scratch file, into which one slab of the source is decoded at a
// time. It first searches for the slab, and then for the tile within it.
PlanResult plan_spill(const Job& job, const Resources& resources);

}  // namespace headrace
