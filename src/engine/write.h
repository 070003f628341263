// Writes the values of a Source to a region of a stored array.
#pragma once

#include "engine/executor.h"
#include "engine/target/chunk_writer.h"

namespace headrace {

// The job of writing `source` to all of the target's region.
Job write_job(const ArrayDesc& source, const WriteTarget& target);

// Runs a write_job(). On return every object is committed, and with sync on, durable, unless the
// target has a shared committer, which the caller must finish. An object that another writer
// changed in between is merged again, so `source` may be read more than once.
void write_region(Source& source, SourceFillValue fill, const WriteTarget& target,
                  Executor& executor);

// Commits all that `committer` has. For each object that another writer changed first, it calls
// `merge` with the object's current version, and repeats that until the commit succeeds.
void finish_merges(const ArrayRegion& region, Committer& committer,
                   FunctionRef<void(std::int64_t number, ObjectPointer old)> merge, Call& call);

}  // namespace headrace
