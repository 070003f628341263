#pragma once

#include "engine/target/chunk_batch.h"
#include "engine/target/object_writers.h"

namespace headrace {

// A batch that goes into a job's open objects. Call settle() at the end.
class ChunkAppender : public ChunkBatch {
 public:
  ChunkAppender(ObjectWriters& objects, const Region& target, Workspace& workspace)
      : ChunkBatch(*target.metadata, workspace),
        objects_(objects),
        target_(target),
        workspace_(workspace) {}

  // Makes `chunk` the next one. Null if its object is finished already.
  ObjectWriters::Open* enter(const Dims& chunk);
  void settle();

 private:
  ObjectWriters& objects_;
  const Region& target_;
  Workspace& workspace_;

  std::int64_t number_ = -1;
  ObjectWriters::Open* object_ = nullptr;
};

}  // namespace headrace
