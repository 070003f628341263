#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/os/os.h"
#include "codec/workspace.h"
#include "engine/target/tile_buffer.h"
#include "runtime/spare_memory.h"
#include "stream/borrowed_frames.h"

namespace headrace::streaming {

// The memory that one encoding worker reuses from chunk to chunk.
struct WorkerBuffers {
  WorkerBuffers(MemoryReservation& reservation, Call& call) : workspace(reservation, call) {}

  Workspace workspace;
  // Pays for the gather buffer, unless the layers are in scratch files and so every worker has one.
  std::optional<SpareMemory::Lease> gather_lease;
  // Holds one chunk, which is put together from a scratch file or from borrowed frames.
  std::optional<TileBuffer> gather_buffer;
};

// Holds the frames of one layer until its chunks are encoded. They are kept in a TileBuffer, or in
// a scratch file if a layer does not fit in memory. That file is a sequence of contiguous *pieces*,
// each of which is the part of one frame that lies in one chunk. Borrowed frames stay where they
// are, and the workers copy them as they encode each chunk.
class ChunkLayerBuffer {
 public:
  // How chunks are laid out in memory. With `direct`, uncompressed ones are aligned for direct I/O.
  static TileBuffer::ChunkLayout chunk_layout(const FrameLayout& layout, bool direct);
  // The size of a whole piece, in bytes.
  static std::size_t piece_size(const FrameLayout& layout);

  // If `scratch` names a folder, the frames are kept in a temporary file there.
  ChunkLayerBuffer(const FrameLayout& layout, bool direct,
                   const std::optional<std::string>& scratch, MemoryReservation& reservation);

  // Makes the pages resident now, so that put() causes no page faults.
  void touch();
  // Starts to hold this layer, in place of the previous one.
  void begin(std::int64_t layer);
  // Takes the next frames of the layer. It copies them unless they have an owner.
  void add(const FrameRun& run);
  bool has_only_borrowed() const { return !has_copies_ && !borrowed_.runs().empty(); }
  // Both release the borrowed frames, as BorrowedFrames::release() does. The first keeps a copy.
  void copy_borrowed();
  void release_borrowed() { borrowed_.release(); }
  // Reads the layer's frames before `end` from the store.
  void load_stored_frames(std::int64_t end, Workspace& workspace);
  // Returns a tile buffer in which the chunk with the box `part` has the frames before `end`, and
  // the fill value in place of later ones. Threads may gather different chunks concurrently.
  TileBuffer& gather(const Box& part, std::int64_t end, WorkerBuffers& worker_buffers);
  // Empty unless the chunk with the box `part` is best written straight from borrowed frames.
  std::optional<BorrowedChunkPieces> pieces_of(const Box& part, Workspace& workspace) const;

 private:
  // Copies values into the layer. `box` must consist of whole pieces.
  void put(const Box& box, const Values& values);
  void copy_run(const FrameRun& run);
  // Puts what the scratch file has of `part`, of the frames before `end`, into `tile_buffer`.
  void read_scratch(const Box& part, std::int64_t end, TileBuffer& tile_buffer,
                    Workspace& workspace) const;
  // Visits boxes that cover the frames [first, last), clipped to `part`.
  void for_each_frame_box(const Box& part, std::int64_t first, std::int64_t last,
                          FunctionRef<void(const Box&)> visit) const;
  std::uint64_t scratch_offset(const Box& piece) const;

  const FrameLayout& layout_;
  const TileBuffer::ChunkLayout chunk_layout_;
  const Dims piece_shape_;
  const bool direct_;
  std::int64_t layer_ = 0;
  BorrowedFrames borrowed_;
  bool has_copies_ = false;
  std::optional<TileBuffer> tile_buffer_;  // Exactly one of this and scratch_file_ is set.
  std::optional<os::File> scratch_file_;
  Buffer spill_buffer_;  // One piece on its way to the scratch file.
};

}  // namespace headrace::streaming
