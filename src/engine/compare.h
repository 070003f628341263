#pragma once

#include <functional>

#include "engine/executor.h"
#include "engine/source/stored_source.h"

namespace headrace {

// The job of comparing `source` with all of a region.
Job compare_job(const ArrayDesc& source, const Region& target);

// Hears, on any thread, of the first difference in a chunk: the number of the target's object, and
// the job's coordinates.
using DifferenceVisitor = std::function<void(std::int64_t object, const Dims& where)>;

// Runs that job. The target's window must have steps of one. Chunks that touch something
// unreadable are not compared.
void compare_region(Source& source, Bytes source_fill, StoredSource& target,
                    const DifferenceVisitor& on_difference, Executor& executor);

}  // namespace headrace
