#pragma once

#include <vector>

#include "codec/workspace.h"
#include "format/chunk_sink.h"
#include "format/metadata.h"

namespace headrace {

// Buffers one worker's encoded chunks on their way to an object, so that tiny ones share a write.
// For each chunk, call set_position(), and then encode() or one of the add functions.
class EncodedChunkBuffer {
 public:
  EncodedChunkBuffer(const Metadata& metadata, Workspace& workspace)
      : metadata_(metadata), workspace_(workspace) {}

  // Sets the object and the slot of the next chunk. Call write() before changing the sink.
  void set_position(ChunkSink* sink, std::int64_t slot) {
    sink_ = sink;
    slot_ = slot;
  }

  // Encodes and adds a whole chunk, laid out as in a TileBuffer. `within` is for a format that
  // stores edge chunks smaller: the values within those extents are first packed in place.
  void encode(MutableBytes values, bool split, const Dims* within);
  // Space for an encoded chunk of at most this size. Fill it, and then add() the size that was
  // used.
  MutableBytes reserve(std::size_t size);
  void add(std::size_t size);
  // Writes a large chunk that is encoded already, without buffering it.
  void add(Bytes encoded);
  void add_absent() { add(std::size_t{0}); }
  // The next chunk is stored with only these extents.
  void set_block_extents(const Dims& extents) { sink_->set_block_extents(extents); }

  // Writes all buffered chunks to the sink. Returns how many were added since the previous call.
  std::int64_t write();

 private:
  void write_buffered();

  const Metadata& metadata_;
  Workspace& workspace_;

  ChunkSink* sink_ = nullptr;
  std::int64_t slot_ = 0;
  std::int64_t added_ = 0;
  MutableBytes buffer_;
  std::size_t used_ = 0;
  std::vector<ChunkSink::Chunk> chunks_;
};

}  // namespace headrace
