// Copies whose target will not be read while it could stay in the cache. Their stores go straight
// to memory, which spares reading each line before it is written.
#pragma once

#include "kernel/values.h"

namespace headrace {

// As copy_values(), which it falls back on unless the rows are long and aligned.
void copy_past_cache(const MutableValues& to, const Values& from, const Dims& shape,
                     const DataType& type);
// Must follow those copies before another thread is told of them.
void end_copies_past_cache();

}  // namespace headrace
