// Lets the chunk cache use the part of the shared budget that no job has taken. The cache takes
// nothing from the budget, so no job ever waits for it. Instead, a hook makes it evict entries
// whenever a job takes more.
#pragma once

#include <cstdint>

#include "runtime/budget.h"

namespace headrace {

// Registers the one hook. `shrink_cache` must shrink the cache to what the shared budget has
// available under `limit`.
void set_memory_pressure_hook(void (*shrink_cache)(std::uint64_t limit));

// Runs the hook if `budget` is the shared one. Call it after taking from `budget`, without holding
// that budget's lock.
void signal_memory_pressure(const Budget& budget, std::uint64_t limit);

}  // namespace headrace
