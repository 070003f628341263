// A cache lodges in the part of the shared budget that no job has taken, and leaves when one does.
#pragma once

#include <cstdint>

#include "runtime/budget.h"

namespace headrace {

// From now on, `leave` is called whenever a job has taken more of the shared budget. It must shrink
// the cache to what is available within `limit`.
void set_memory_pressure_hook(void (*leave)(std::uint64_t limit));

// Call it after taking from `budget`, without that budget's lock.
void signal_memory_pressure(const Budget& budget, std::uint64_t limit);

}  // namespace headrace
