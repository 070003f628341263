// The copy driver. Every copy goes through the same steps, be it of an array, a group or a pyramid:
//
//   1. describe() says what is to be made, as a CopySpec. A single array is a dataset of one.
//   2. The spec is cut into tasks (tasks.h). A Job (job.h) lists the source and plans each.
//   3. The Sink (node/sink.h) claims the destination, and starts or resumes the journal.
//   4. The job writes each task with the engine, and the journal lists each committed object.
//   5. The job verifies if asked, the metadata is published (publish.h), and the journal is
//   removed.
//
// Nothing is written before step 3, and nothing new can be opened before step 5. With
// CopyOptions::part, a process takes a share of the tasks, and the last one publishes (part.h).
#pragma once

#include <memory>

#include "copy/spec/copy_spec.h"
#include "format/node.h"
#include "headrace/copy.h"
#include "headrace/detail/parts.h"

namespace headrace::copying {

// `destination` has metadata if, and only if, the options have an offset.
CopySpec describe(const CopySource& source, const Node& destination, const CopyOptions& options,
                  Call& call);

// Makes all that the spec describes, as one job with one budget and one journal. `store` is
// that of `destination`. Of `options`, only at, overwrite, verify and part count. A job is the
// same, and resumes, while its arrays and files are; its documents and attributes may differ from
// run to run.
Stats run(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
          const CopyOptions& options, Call& call);

// Makes every check that run() makes before it writes, and writes nothing.
Plan plan(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
          const CopyOptions& options, Call& call);

// As headrace::prepare_parts().
Parts prepare_parts(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
                    const CopyOptions& options, Call& call);

}  // namespace headrace::copying
