#pragma once

#include <vector>

#include "copy/context.h"

namespace headrace::copying {

// Writes all of the spec's metadata, once all values are committed. `journal` is the running
// job's. Each of these stages is committed, and with sync on durable, before the next begins:
//
//   1. each array's documents, but for the last of several;
//   2. those last ones, which make their arrays appear;
//   3. CopySpec::documents;
//   4. CopySpec::last_documents, one at a time.
//
// So wherever it is stopped, nothing can be opened before all that it holds.
void publish(Context& context, Journal& journal);

// Whether the destination has the arrays of these tasks, with the spec's metadata.
bool is_published(const Context& context, const std::vector<Task>& tasks);

}  // namespace headrace::copying
