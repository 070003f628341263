// Pass-through: copying chunks without decoding them, where source and target store them alike.
#pragma once

#include "engine/pass.h"
#include "engine/source/stored_source.h"
#include "engine/target/chunk_writer.h"

namespace headrace {

// Whether the two have the same chunks in the same places, stored in the same way. For a view,
// that must hold for each of its arrays, and no chunk of the target may span two of them.
bool can_pass_through(const ArrayRegion& source, const ArrayRegion& target);

// The phase that copies them. A chunk that the job covers only in part, or that other readers would
// reject, is still decoded and encoded again.
Phase pass_through(ChunkedSource& source, const ArrayRegion& target, const ChunkWriter& writer,
                   ObjectWriters& objects);

}  // namespace headrace
