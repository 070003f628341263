#pragma once

#include "engine/source/chunk_decoder.h"
#include "engine/target/chunk_batch.h"
#include "engine/target/object_writers.h"
#include "engine/target/tile_buffer.h"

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

// Takes the target's chunks into a tile buffer and out of it again. `part` is always the job's box
// within the chunk at grid position `chunk`. Thread-safe.
class ChunkWriter {
 public:
  ChunkWriter(const WriteTarget& target, SourceFill fill, ObjectWriters& objects);

  TileBuffer::Style style() const;
  // Whether what the source does not store need not be stored in the target either.
  bool absence_carries_over() const { return absence_carries_over_; }
  bool needs_old_values(const Box& part) const;
  // Whether this chunk, which the appender has entered, need not be stored if it is all fill.
  bool may_omit(const Dims& chunk) const;
  // Whether the format leaves out what this chunk has beyond the array's edge.
  bool cuts(const Dims& chunk) const;

  void load(const Box& part, const Dims& chunk, ObjectWriters::Open& object,
            TileBuffer& tile_buffer, Workspace& workspace) const;
  // The appender must have entered the chunk.
  void encode(const Box& part, const Dims& chunk, TileBuffer& tile_buffer, ChunkAppender& appender,
              Workspace& workspace) const;

 private:
  const WriteTarget& target_;
  const Metadata& metadata_;
  const SourceFill fill_;
  ObjectWriters& objects_;
  const bool split_;
  const bool absence_carries_over_;
  const Region whole_;  // The array with its own coordinates, for reading old chunks.
  const ChunkDecoder decoder_;
};

// Whether what a source with this fill does not store need not be stored in `target` either.
bool absence_carries_over(SourceFill fill, const Metadata& target);

}  // namespace headrace
