#pragma once

#include <cstdint>
#include <span>

#include "base/bytes.h"
#include "base/dims.h"

namespace headrace {

// Takes the encoded chunks of one object, from any thread.
class ChunkSink {
 public:
  struct Chunk {
    std::int64_t slot;
    std::size_t size;  // Zero for a chunk that is to be absent.
  };

  virtual ~ChunkSink() = default;

  // `encoded` holds these chunks back to back.
  virtual void add(std::span<const Chunk> chunks, Bytes encoded) = 0;
  // For a lone chunk with a header: it holds only this much.
  virtual void cut_to(const Dims& /*extents*/) {}
};

}  // namespace headrace
