#pragma once

#include "engine/chunk_writer.h"
#include "engine/executor.h"

namespace headrace {

// The job of writing `source` to all of the target's region.
Job write_job(const Side& source, const Target& target);

// Runs that job. On return every object is committed, and with sync on, durable. One that another
// writer changed in between is merged again, so `source` may be read more than once.
void write_region(Source& source, SourceFill fill, const Target& target, Executor& executor);

}  // namespace headrace
