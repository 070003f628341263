// Copying a file of a dataset that is neither an array nor metadata, such as OME-XML.
#pragma once

#include "copy/runnable_task.h"

namespace headrace::copying {

// The size of the buffer through which the file is copied.
std::size_t side_file_buffer(const CopySpec& spec, const SideFile& file);

// Copies the file as one object of the job. `route` must have a journal and a committer.
void copy_side_file(Context& context, const SideFile& file, const CommitterAndJournal& route);

}  // namespace headrace::copying
