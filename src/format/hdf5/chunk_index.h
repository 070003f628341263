// A chunked dataset's index, as the library reads it. We keep nothing of it.
#pragma once

#include "format/hdf5/storage.h"

namespace headrace::hdf5 {

struct ChunkPlace {
  ByteRange range;
  std::uint32_t skipped_filters = 0;
};

// Empty if the chunk that starts at `corner` is not stored. Reads only the way to it.
std::optional<ChunkPlace> find_chunk(const Storage& storage, const Dims& corner, Call& call);

void list_chunks(const Storage& storage, Locator::Visitor visit, Call& call);

}  // namespace headrace::hdf5
