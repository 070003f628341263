#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/os/os.h"
#include "codec/workspace.h"
#include "engine/target/tile_buffer.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// What one worker keeps from chunk to chunk.
struct WorkerBuffers {
  WorkerBuffers(MemoryReservation& reservation, Call& call) : workspace(reservation, call) {}

  Workspace workspace;
  std::optional<TileBuffer> tile_buffer;  // For a chunk that comes back from scratch.
};

// Holds one layer's frames until its chunks are encoded: on a tile buffer, or else in a scratch
// file, where each frame's share of each chunk (a tile) lies in one piece.
class ChunkLayerBuffer {
 public:
  // With `direct`, chunks lie as a direct write of them needs.
  static TileBuffer::Style style(const FrameLayout& layout, bool direct);
  static std::size_t piece_size(const FrameLayout& layout);

  // It spills if it is given a folder.
  ChunkLayerBuffer(const FrameLayout& layout, bool direct,
                   const std::optional<std::string>& scratch, MemoryReservation& reservation);

  // As TileBuffer::touch().
  void touch();
  void begin(std::int64_t layer);
  // The box is made of whole tiles.
  void put(const Box& box, const Values& values);
  // Takes the frames before `end` from the store.
  void load_stored_frames(std::int64_t end, Workspace& workspace);
  // A tile buffer on which the chunk `part` has the frames before `end`, and fill in place of the
  // rest. Threads may ask for different chunks at once.
  TileBuffer& gather(const Box& part, std::int64_t end, WorkerBuffers& worker_buffers);

 private:
  // Visits the frames [first, last) within `part`.
  void for_each_frame_box(const Box& part, std::int64_t first, std::int64_t last,
                          FunctionRef<void(const Box&)> visit) const;
  std::uint64_t scratch_offset(const Box& piece) const;

  const FrameLayout& layout_;
  const TileBuffer::Style style_;
  const Dims piece_shape_;
  std::int64_t layer_ = 0;
  std::optional<TileBuffer> tile_buffer_;
  std::optional<os::File> scratch_file_;
  Buffer spill_buffer_;  // One tile.
};

}  // namespace headrace::streaming
