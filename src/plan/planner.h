// The planner's entry point. Read job.h first, then planner.cc, tiling.cc and concurrency.cc.
#pragma once

#include "base/function_ref.h"
#include "plan/job.h"

namespace headrace {

// Chooses the method, the tile shape and the concurrency for a job, which must not be empty. It
// does no I/O: the same job and resources always give the same schedule. `scratch` returns the free
// scratch space, and is called only when a spill might be faster.
PlanResult plan_job(const Job& job, Resources resources, FunctionRef<std::uint64_t()> scratch);

}  // namespace headrace
