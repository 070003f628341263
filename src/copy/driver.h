// The copy driver. Every copy, whether of an array, a group or a pyramid, takes the same steps:
//
// 1. ResolvedTarget::describe() says what is to be made, as a CopySpec. A single array is a dataset
//    of one.
// 2. The spec is cut into tasks (tasks.h). A Job (job.h) lists the source and plans each task.
// 3. The Sink (node/sink.h) claims the destination, and starts or resumes the journal.
// 4. The job writes each task with the engine, and the journal lists each committed object.
// 5. The job verifies the result if asked to, the metadata is published (publish_metadata.h), and
//    the journal is removed.
//
// The driver writes nothing before step 3, and readers cannot open a new result before step 5. With
// CopyOptions::part, each process takes a share of the tasks, and the last one to end publishes
// (multiprocess_part.h).
#pragma once

#include <memory>

#include "copy/spec/copy_spec.h"
#include "format/node.h"
#include "headrace/copy.h"
#include "headrace/detail/parts.h"

namespace headrace::copying {

// Writes everything that the spec describes, as one job with one budget and one journal. `store` is
// the store of `destination`. Only `at`, `overwrite`, `verify` and `part` are read from `options`.
// A later run resumes the job if the spec has the same arrays and files. Its documents and
// attributes may differ.
Stats run(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
          const CopyOptions& options, Call& call);

// Makes every check that run() makes before it writes, and writes nothing.
Plan plan(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
          const CopyOptions& options, Call& call);

// As headrace::prepare_parts().
Parts prepare_parts(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
                    const CopyOptions& options, Call& call);

}  // namespace headrace::copying
