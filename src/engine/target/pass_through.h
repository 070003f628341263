// Copying chunks still compressed.
#pragma once

#include "engine/pass.h"
#include "engine/source/stored_source.h"
#include "engine/target/chunk_writer.h"

namespace headrace {

// Whether the two have the same chunks in the same places, stored in the same way.
bool can_pass_through(const Region& source, const Region& target);

// A chunk that the job cuts, or that other readers would refuse, is decoded and encoded after all.
Phase pass_through(StoredSource& source, const Region& target, const ChunkWriter& writer,
                   ObjectWriters& objects);

}  // namespace headrace
