// Lets a process with worker processes keep the cache of small reads valid.
#pragma once

#include <cstdint>

namespace headrace {

// Declares that other processes have written on behalf of this one, which invalidates all cached
// data.
void note_changes();
// A counter that grows with every change that this process makes or notes, in any array.
std::uint64_t count_changes();

}  // namespace headrace
