#pragma once

#include "engine/source/prefetch_buffer.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// Reads back what an earlier stream stored, also beyond the shape, within the stream's own memory.
class StoredFrameReader {
 public:
  StoredFrameReader(const FrameLayout& layout, Workspace& workspace)
      : layout_(layout), workspace_(workspace), decoder_(layout.region) {}

  // `out` gets the box in C order.
  void read(const Box& box, std::byte* out);

 private:
  const FrameLayout& layout_;
  Workspace& workspace_;
  const ChunkDecoder decoder_;
  PrefetchBuffer fetched_;
  std::int64_t open_object_number_ = -1;
};

}  // namespace headrace::streaming
