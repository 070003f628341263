#pragma once

#include "base/function_ref.h"
#include "plan/job.h"

namespace headrace {

// Pure arithmetic: the same job and resources always give the same schedule. The job must not be
// empty. `scratch` gives the free scratch space, and is asked only when a spill might pay.
PlanResult plan_job(const Job& job, Resources resources, FunctionRef<std::uint64_t()> scratch);

}  // namespace headrace
