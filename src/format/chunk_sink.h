#pragma once

#include <cstdint>
#include <span>

#include "base/bytes.h"
#include "base/dims.h"
#include "base/function_ref.h"

namespace headrace {

// Returns the next bytes of a chunk, which stay valid until it is called again.
using NextPiece = FunctionRef<Bytes()>;

// Receives the encoded chunks of one object. Its methods may be called from any thread.
class ChunkSink {
 public:
  struct Chunk {
    std::int64_t slot;
    std::size_t size;  // Zero for a chunk that is to be absent.
  };

  virtual ~ChunkSink() = default;

  // `encoded` holds these chunks back to back.
  virtual void add(std::span<const Chunk> chunks, Bytes encoded) = 0;
  // Says that the chunk holds only these extents, which an N5 block records in its header. It must
  // be called before add().
  virtual void set_block_extents(const Dims& /*extents*/) {}
};

}  // namespace headrace
