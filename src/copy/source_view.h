// Turns the source of a copy into the view that the options ask for.
#pragma once

#include "headrace/copy.h"
#include "runtime/call.h"

namespace headrace::copying {

// Returns an array, a group or values in memory, and removes from `options` what it has applied.
// The selection, the unpacking and the type of an array stay, since they apply to each of its
// images.
CopySource source_view(const CopySource& source, CopyOptions& options, Call& call);

// Applies CopyOptions::unpack and CopyOptions::dtype.
Array with_requested_type(const Array& array, const CopyOptions& options, Call& call);

}  // namespace headrace::copying
