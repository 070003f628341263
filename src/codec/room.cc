#include "codec/room.h"

#include <algorithm>

#include "base/limits.h"

namespace headrace {
namespace {

// Chunks of one array are alike, so only the first few are decoded more than once.
struct LastRoom {
  std::size_t size = 16 * kKiB;
};

}  // namespace

Bytes decode_within(Bytes in, std::size_t capacity, std::size_t likely, Workspace::Use use,
                    Workspace& workspace, DecodeAttempt attempt) {
  std::size_t& last = workspace.context<LastRoom>().size;
  std::size_t room = capacity;
  if (capacity == kLargestStringChunk) room = likely != 0 ? likely : std::max(last, 2 * in.size());
  for (;; room = Buffer::footprint(2 * room)) {
    room = std::min(room, capacity);
    const MutableBytes out = workspace.buffer(use, room);
    if (const auto size = attempt(out)) {
      if (room < capacity) last = std::max(last, room);
      return out.first(*size);
    }
    if (room == capacity) fail_too_large(capacity);
  }
}

}  // namespace headrace
