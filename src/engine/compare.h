// Compares the values of a source with those of a stored array, as a verification does.
#pragma once

#include <functional>

#include "engine/executor.h"
#include "engine/source/stored_source.h"

namespace headrace {

// The job of comparing `source` with all of a region.
Job compare_job(const ArrayDesc& source, const ArrayRegion& target);

// Called on any thread for the first difference in a chunk, with the number of the target's object
// and the position in job coordinates.
using DifferenceVisitor = std::function<void(std::int64_t object, const Dims& where)>;

// Runs a compare_job(). The target's window must have steps of one. Chunks that overlap something
// unreadable are not compared.
void compare_region(Source& source, Bytes source_fill, ChunkedSource& target,
                    const DifferenceVisitor& on_difference, Executor& executor);

}  // namespace headrace
