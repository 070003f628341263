#pragma once

#include "codec/codec.h"

namespace headrace {

// A codec that says how much of its scan_memory is buffers for its two sides. A chain has buffers
// of its own for those, and need not count them twice.
class BufferedCodec : public Codec {
 public:
  struct Buffers {
    std::size_t input = 0;
    std::size_t piece = 0;

    std::size_t total() const { return input + piece; }
  };

  // By default, each holds a whole chunk.
  virtual Buffers buffers(std::size_t size) const {
    return {Buffer::footprint(max_encoded(size)), Buffer::footprint(size)};
  }
};

}  // namespace headrace
