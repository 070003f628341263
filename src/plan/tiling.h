// The search for the tile shape that moves a job fastest within its resources.
#pragma once

#include "plan/job.h"

namespace headrace {

// Tiles read straight from the source.
PlanResult plan_tiles(const Job& job, const Resources& resources);

// Tiles read from scratch, to which one slab of the source is decoded at a time.
PlanResult plan_spill(const Job& job, const Resources& resources);

}  // namespace headrace
