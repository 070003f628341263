#pragma once

#include "plan/job.h"
#include "runtime/call.h"

namespace headrace {

// Tells the call's Timing what it needs to know of a job that starts.
void note_job(const Job& job, const Schedule& schedule, Call& call);

}  // namespace headrace
