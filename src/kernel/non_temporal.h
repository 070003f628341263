// Copies with non-temporal stores, for a target that would be evicted from the CPU cache before it
// is read. They write straight to memory, which saves reading each cache line first.
#pragma once

#include "kernel/values.h"

namespace headrace {

// As copy_values(), which it falls back on unless the rows are long and aligned.
void copy_non_temporal(const MutableValues& to, const Values& from, const Dims& shape,
                       const DataType& type);
// Must follow those copies before another thread may read their target.
void finish_non_temporal_copies();

}  // namespace headrace
