#pragma once

#include "engine/source/prefetch_buffer.h"
#include "stream/frame_layout.h"

namespace headrace {

// Reads back what an earlier stream stored, also beyond the shape, within the stream's own memory.
class StoredFrames {
 public:
  StoredFrames(const Course& course, Workspace& workspace)
      : course_(course), workspace_(workspace), decoder_(course.region) {}

  // `out` gets the box in C order.
  void read(const Box& box, std::byte* out);

 private:
  const Course& course_;
  Workspace& workspace_;
  const ChunkDecoder decoder_;
  Fetched fetched_;
  std::int64_t opened_ = -1;
};

}  // namespace headrace
