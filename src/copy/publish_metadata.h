// The last step of a copy: writing the metadata that lets readers open the result.
#pragma once

#include <vector>

#include "copy/context.h"

namespace headrace::copying {

// Writes all of the spec's metadata, with the display windows that its images lack. All values must
// be committed already. `journal` is that of the running job. Each of these stages is committed,
// and with sync on made durable, before the next begins:
//
// 1. the documents of each array, except the last one where it has several;
// 2. those last documents, which make their arrays appear;
// 3. CopySpec::documents;
// 4. CopySpec::last_documents, one at a time;
// 5. CopySpec::after_publish.
//
// So wherever it is interrupted, neither an array nor the root can be opened before its contents
// are complete.
void publish(Context& context, Journal& journal);

// Stores the new arrays' metadata before their values, if the store needs that.
void publish_arrays_early(Context& context);

// Whether the destination has the arrays of these tasks, with the spec's metadata and any display
// windows.
bool is_published(const Context& context, const std::vector<Task>& tasks);

}  // namespace headrace::copying
