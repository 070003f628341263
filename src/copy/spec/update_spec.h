#pragma once

#include "copy/spec/copy_spec.h"
#include "dataset/views/update.h"

namespace headrace::copying {

// Builds the spec that writes into the existing `destination`.
//
// An append writes its values beyond the arrays' ends, where no reader looks. Only then does it
// store the new shapes, that of the index coordinate last. Its journal keeps the old lengths, so a
// rerun writes to the same place however many arrays have grown.
CopySpec build_update_spec(const ArrayOrGroup& source, const ArrayOrGroup& destination,
                           const Update& update, bool appends);

}  // namespace headrace::copying
