// The way for what we cannot decode: the library reads one chunk or band at a time, under its lock.
#pragma once

#include "format/hdf5/chunk_index.h"

namespace headrace::hdf5 {

// What the library holds while it reads from chunks of this size.
std::size_t library_read_memory(std::size_t stored_chunk_size);

// Gives the values in `box`, densely. Its input is the stored chunk at `place`, and without one
// any byte.
CodecPointer library_read_codec(std::shared_ptr<const Storage> storage, const Box& box,
                                std::optional<ChunkPlace> place);

}  // namespace headrace::hdf5
