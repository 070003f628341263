// Some chunks that we read, strict readers refuse: padded ones, say, or those in the format of a
// sibling codec. They must not be passed through, so decoders leave word of them in the workspace.
#pragma once

#include "base/function_ref.h"
#include "codec/workspace.h"

namespace headrace {

void note_tolerated(Workspace& workspace);
// Whether `decode` runs without a call of note_tolerated().
bool is_strict(Workspace& workspace, FunctionRef<void()> decode);

// Whether what follows a stream is only zeros, which some writers leave there.
bool is_padding(Bytes rest);

}  // namespace headrace
