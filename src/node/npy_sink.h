// The sink for .npy files. A file has no chunk objects to commit: the engine writes its values in
// bands (engine/target/band_sink.h), each straight to its offset.
//
// Invariants:
// - A new file appears only when it is complete. A local one is built in a hidden staging folder
//   beside it and then renamed. In any other store it is one draft that is committed at the end.
// - Only a .npy file is ever replaced, and only if overwriting was asked for or the file is this
//   same job's result.
// - A copy to a local file keeps its journal in the staging folder. The journal counts bands, so
//   the job resumes only with the same band shape, and only if the staged file still has its full
//   size.
// - A copy into an existing file changes it in place, and never resumes. Its journal only shows
//   that it is unfinished.
#pragma once

#include <memory>

#include "node/sink.h"

namespace headrace {

// The arguments are those of choose_sink(). To create a file, `target` must cover all of it.
std::unique_ptr<Sink> npy_sink(const Location& location, const ArrayRegion& target,
                               const SourceFillValue& source, Sink::Use use, Call& call);

}  // namespace headrace
