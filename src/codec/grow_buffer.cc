#include "codec/grow_buffer.h"

#include <algorithm>

#include "base/input_limits.h"

namespace headrace {
namespace {

// Chunks of one array are alike, so only the first few are decoded more than once.
struct LastBufferSize {
  std::size_t size = 16 * kKiB;
};

}  // namespace

Bytes decode_into_growing_buffer(Bytes in, std::size_t capacity, std::size_t likely,
                                 Workspace::Use use, Workspace& workspace, DecodeAttempt attempt) {
  std::size_t& last = workspace.context<LastBufferSize>().size;
  std::size_t buffer_size = capacity;
  if (capacity == kLargestStringChunk)
    buffer_size = likely != 0 ? likely : std::max(last, 2 * in.size());
  for (;; buffer_size = Buffer::footprint(2 * buffer_size)) {
    buffer_size = std::min(buffer_size, capacity);
    const MutableBytes out = workspace.buffer(use, buffer_size);
    if (const auto size = attempt(out)) {
      if (buffer_size < capacity) last = std::max(last, buffer_size);
      return out.first(*size);
    }
    if (buffer_size == capacity) fail_too_large(capacity);
  }
}

}  // namespace headrace
