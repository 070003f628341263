#pragma once

#include "engine/executor.h"
#include "engine/target/chunk_writer.h"

namespace headrace {

// The job of writing `source` to all of the target's region.
Job write_job(const ArrayDesc& source, const WriteTarget& target);

// Runs that job. On return every object is committed, and with sync on, durable. One that another
// writer changed in between is merged again, so `source` may be read more than once.
void write_region(Source& source, SourceFill fill, const WriteTarget& target, Executor& executor);

// Commits what `committer` has. For each object that another writer changed first, it runs `merge`
// with the object as it is now, until that has been committed.
void finish_merges(const Region& region, Committer& committer,
                   FunctionRef<void(std::int64_t number, ObjectPointer old)> merge, Call& call);

}  // namespace headrace
