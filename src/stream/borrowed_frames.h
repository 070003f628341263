// Frames that stay in the caller's memory until they are written.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "codec/workspace.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// Consecutive frames in memory.
struct FrameRun {
  // The values from this position of the array on.
  Values values_at(const Dims& position) const;

  std::int64_t first = 0;
  std::int64_t end = 0;
  // It has a stride for each of the layout's axes, and its offset is that of the array's origin.
  Values values;
  std::shared_ptr<const void> owner;  // Null unless the frames are borrowed.
};

// The borrowed frames of one layer. Any number of threads may use the const methods.
class BorrowedFrames {
 public:
  // Bounds the bookkeeping for a layer of very many frames. Further runs are copied.
  static constexpr std::size_t kMaxRuns = 1024;

  // The most memory that one of these takes.
  static std::size_t memory(const FrameLayout& layout);

  explicit BorrowedFrames(const FrameLayout& layout) : layout_(layout) {}

  const FrameLayout& layout() const { return layout_; }
  const std::vector<FrameRun>& runs() const { return runs_; }
  // The run must follow all earlier ones. Returns false if there is no room for it.
  bool try_add(const FrameRun& run);
  // Releases the owners, which may run the caller's code. So hold no lock.
  void release() { runs_.clear(); }

  // Null if the frame is not borrowed.
  const FrameRun* find(std::int64_t frame) const;
  // Visits boxes that cover what is borrowed of `box`, with their values.
  void for_each_part(const Box& box, FunctionRef<void(const Box&, const Values&)> visit) const;

 private:
  const FrameLayout& layout_;
  std::vector<FrameRun> runs_;
};

// Yields the bytes of an uncompressed chunk whose frames are all borrowed. Where the caller's
// memory has them as they are stored, the pieces point there. Otherwise they are converted in a
// buffer that is small enough to stay in the CPU's cache until it is written.
class BorrowedChunkPieces {
 public:
  // Whether the array's chunks are uncompressed, large, and stored frame after frame.
  static bool suits(const FrameLayout& layout);

  // `chunk` is the box of a whole chunk. It uses the workspace's buffer for encoded chunks.
  BorrowedChunkPieces(const BorrowedFrames& frames, const Box& chunk, Workspace& workspace);

  // Whether the first piece needs no copy.
  bool starts_in_place() const { return !in_place_from(0).empty(); }
  // Whether the chunk holds only the fill value. Call it before next().
  bool is_fill();
  // As NextPiece.
  Bytes next();

 private:
  // The caller's bytes from this value of the chunk on. Empty unless there are enough for a write.
  Bytes in_place_from(std::int64_t position) const;
  Bytes convert_from(std::int64_t position);

  const BorrowedFrames& frames_;
  const FrameLayout& layout_;
  const Box chunk_;
  Workspace& workspace_;
  const std::int64_t values_;  // In the chunk.
  std::int64_t position_ = 0;  // That of the next value.
};

}  // namespace headrace::streaming
