// Our codecs as filters of libhdf5, for the datasets that only libhdf5 can read.
//
// They are registered for one ObjectRef::with_library() at a time. Another package may share our
// libhdf5, and would take a filter that only decodes for the real plug-in.
#pragma once

#include <set>

#include "format/hdf5/library.h"

namespace headrace::hdf5 {

// What libhdf5 meets when it reads a dataset, or the sources of a virtual one.
struct LibraryNeeds {
  std::set<H5Z_filter_t> plugins;  // The filters that we have, and libhdf5 may lack.
  std::size_t chunk_size = 0;      // Of the largest chunk, in bytes.
};

// Lets libhdf5 decode these filters for the rest of the work.
void register_plugins(const LibraryNeeds& needs);

// The next two are for ObjectRef, after the work.
bool has_registered_plugins();
// libhdf5 must have no dataset open that uses them. Returns the error of a filter that failed.
std::exception_ptr unregister_plugins();

}  // namespace headrace::hdf5
