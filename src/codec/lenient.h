// We decode some chunks that strict readers refuse, such as padded ones or those in the format of a
// related codec. A copy must encode them anew rather than pass them through, so a decoder that has
// been lenient records that in its workspace.
#pragma once

#include "base/function_ref.h"
#include "codec/workspace.h"

namespace headrace {

void note_lenient_decode(Workspace& workspace);
// Whether `decode` runs without a call of note_lenient_decode().
bool is_strict(Workspace& workspace, FunctionRef<void()> decode);

// Whether what follows a stream is only zeros, which some writers leave there.
bool is_padding(Bytes rest);

}  // namespace headrace
