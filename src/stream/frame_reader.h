#pragma once

#include "engine/source/prefetch_buffer.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// Reads back what an earlier stream stored, also beyond the shape, within the stream's own memory.
class FrameReader {
 public:
  FrameReader(const FrameLayout& frame_layout, Workspace& workspace)
      : frame_layout_(frame_layout), workspace_(workspace), decoder_(frame_layout.region) {}

  // `out` gets the box in C order.
  void read(const Box& box, std::byte* out);

 private:
  const FrameLayout& frame_layout_;
  Workspace& workspace_;
  const ChunkDecoder decoder_;
  PrefetchBuffer fetched_;
  std::int64_t opened_ = -1;
};

}  // namespace headrace::streaming
