#pragma once

#include "engine/source/chunk_decoder.h"
#include "engine/target/encoded_chunk_buffer.h"
#include "engine/target/object_writers.h"
#include "engine/target/tile_buffer.h"

namespace headrace {

// An EncodedChunkBuffer that routes each chunk to its object in ObjectWriters. For one worker.
class ChunkAppender : public EncodedChunkBuffer {
 public:
  ChunkAppender(ObjectWriters& objects, const ArrayRegion& target, Workspace& workspace)
      : EncodedChunkBuffer(*target.metadata, workspace),
        objects_(objects),
        target_(target),
        workspace_(workspace) {}

  // Makes `chunk` the next to be added, and opens its object. Null if an earlier run finished that.
  ObjectWriters::OpenObject* enter(const Dims& chunk);
  // Writes the buffered chunks and reports them to their object. It must be called at the end.
  void finish_chunks();

 private:
  ObjectWriters& objects_;
  const ArrayRegion& target_;
  Workspace& workspace_;

  std::int64_t number_ = -1;
  ObjectWriters::OpenObject* object_ = nullptr;
};

// Loads the target's old chunks into a tile buffer, and encodes finished chunks from it. It decides
// which chunks are left out for being all fill. `part` is always the job's box within the chunk at
// grid position `chunk`. Thread-safe.
class ChunkWriter {
 public:
  ChunkWriter(const WriteTarget& target, SourceFillValue fill, ObjectWriters& objects);

  TileBuffer::ChunkLayout chunk_layout() const;
  // Whether chunks that are absent in the source may be absent in the target too.
  bool absence_carries_over() const { return absence_carries_over_; }
  // Whether the chunk may have old values that `part` does not overwrite.
  bool needs_old_values(const Box& part) const;
  // Whether this chunk, which the appender has entered, need not be stored if it is all fill.
  bool may_omit(const Dims& chunk) const;
  // Whether this is an edge chunk that the format stores smaller, as N5 does.
  bool cuts(const Dims& chunk) const;

  // Decodes the chunk's old values into the tile buffer. If another writer has replaced the object,
  // it sets `object.lost` instead.
  void load(const Box& part, const Dims& chunk, ObjectWriters::OpenObject& object,
            TileBuffer& tile_buffer, Workspace& workspace) const;
  // The appender must have entered the chunk.
  void encode(const Box& part, const Dims& chunk, TileBuffer& tile_buffer, ChunkAppender& appender,
              Workspace& workspace) const;

 private:
  const WriteTarget& target_;
  const Metadata& metadata_;
  const SourceFillValue fill_;
  ObjectWriters& objects_;
  const bool split_;
  const bool absence_carries_over_;
  const ArrayRegion whole_;  // The array with its own coordinates, for reading old chunks.
  const ChunkDecoder decoder_;
};

// Whether chunks that are absent in a source with this fill value may be absent in `target` too.
bool absence_carries_over(SourceFillValue fill, const Metadata& target);

}  // namespace headrace
