#pragma once

#include "headrace/array.h"

namespace headrace {

// As Array::read(), for a caller that would discard the Stats. Wording their bottleneck is a
// noticeable part of a small read. process_stats() still counts the call.
void read_without_stats(const Array& array, const Selection& selection, const MutableView& out,
                        const RunOptions& run);

}  // namespace headrace
