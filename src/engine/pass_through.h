// Copying chunks still compressed.
#pragma once

#include "engine/chunk_writer.h"
#include "engine/pass.h"
#include "engine/stored_source.h"

namespace headrace {

// Whether the two have the same chunks in the same places, stored in the same way.
bool can_pass_through(const Region& source, const Region& target);

// A chunk that the job cuts, or that other readers would refuse, is decoded and encoded after all.
Phase pass_through(StoredSource& source, const Region& target, const ChunkWriter& writer,
                   OpenObjects& objects);

}  // namespace headrace
