// What keeps the cache of small reads current, where a process has workers.
#pragma once

#include <cstdint>

namespace headrace {

// Says that other processes have written for this one, so that nothing read earlier is trusted.
void note_changes();
// Grows with every change that this process makes or notes, in any array.
std::uint64_t count_changes();

}  // namespace headrace
