#pragma once

#include "engine/source/prefetch_buffer.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// Reads back frames that an earlier stream stored, even those beyond the array's stored shape. It
// uses only the stream's own memory.
class StoredFrameReader {
 public:
  StoredFrameReader(const FrameLayout& layout, Workspace& workspace)
      : layout_(layout), workspace_(workspace), decoder_(layout.region) {}

  // Writes the values of `box` to `out`, in C order.
  void read(const Box& box, std::byte* out);

 private:
  const FrameLayout& layout_;
  Workspace& workspace_;
  const ChunkDecoder decoder_;
  PrefetchBuffer fetched_;
  std::int64_t open_object_number_ = -1;
};

}  // namespace headrace::streaming
