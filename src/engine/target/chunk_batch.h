#pragma once

#include <vector>

#include "codec/workspace.h"
#include "format/chunk_sink.h"
#include "format/metadata.h"

namespace headrace {

// One worker's chunks on their way into an object, gathered so that tiny ones share a write.
class ChunkBatch {
 public:
  ChunkBatch(const Metadata& metadata, Workspace& workspace)
      : metadata_(metadata), workspace_(workspace) {}

  // Says where the next chunk goes. Call write() before turning to another sink.
  void aim(ChunkSink* sink, std::int64_t slot) {
    sink_ = sink;
    slot_ = slot;
  }

  // Encodes a whole chunk as a tile buffer holds it. With `within`, the format leaves out what lies
  // beyond that corner, and the values are packed where they are.
  void encode(MutableBytes values, bool split, const Dims* within);
  // Room for the encoded chunk, and then how much of that was used.
  MutableBytes reserve(std::size_t size);
  void add(std::size_t size);
  // A large chunk that is encoded already.
  void add(Bytes encoded);
  void add_absent() { add(std::size_t{0}); }
  // The chunk that comes next holds only this much, from its corner on.
  void cut_to(const Dims& extents) { sink_->cut_to(extents); }

  // Hands the sink all that is gathered. Returns how many chunks it got since the last call.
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
