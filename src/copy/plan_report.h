// From schedules to the Plan that users see.
#pragma once

#include <vector>

#include "engine/region.h"
#include "headrace/copy.h"
#include "plan/job.h"

namespace headrace {

void show_layout(const Metadata& metadata, const Shape& shape, Plan& plan);
// `axes` are those of the job that the user's array has.
void show_method(const Schedule& schedule, const Region& written, const std::vector<int>& axes,
                 Plan& plan);

// For each job of the copy. `baseline` is what the call holds beside it.
void add_costs(const Schedule& schedule, std::uint64_t baseline, Plan& plan);
void add_memory(const Schedule& schedule, std::uint64_t baseline, Plan& plan);

}  // namespace headrace
