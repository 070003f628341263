#pragma once

#include <memory>
#include <vector>

#include "kernel/halve.h"
#include "stream/level_writer.h"

namespace headrace::streaming {

// Writes all of a stream's arrays: a single one, or the levels of an image pyramid, each of which
// is downsampled from the one before. For one thread at a time.
//
// Invariants:
// - Of the leading axes, only the last may be halved. So a coarser frame is made from one finer
//   frame or from two consecutive ones, and each level needs a buffer of only two frames.
// - A coarser frame is written once, when all of its finer frames have arrived. Only close() makes
//   one from an incomplete pair.
// - A frame is accepted only when every level has capacity for one. It then passes through all
//   levels without waiting, so a timeout or an interrupt cannot leave them out of step.
// - The levels are published independently, so a crash can leave a coarser one ahead or behind.
//   align() rewinds those that are ahead, and the constructor completes those that are behind.
class PyramidWriter {
 public:
  // Rewinds each level that has frames whose finer frames are not safe.
  static void align(std::vector<LevelStartState>& starts, const std::vector<Halving>& halvings);

  // Brings the coarser levels up to date, by reading back frames of the finer ones.
  PyramidWriter(std::vector<std::unique_ptr<LevelWriter>> writers, std::vector<Halving> halvings,
                MemoryReservation& reservation, Call& open_call);

  // Waits for capacity, and then accepts up to `count` frames. Returns how many, or zero if the
  // waiter's deadline passes first. The first axis of `frames` counts the frames.
  std::int64_t append(const Values& frames, std::int64_t count, DeadlineWaiter& waiter);
  void flush(DeadlineWaiter& waiter);
  void close(DeadlineWaiter& waiter);
  // After a failure, tries to flush the finest level. Ignores any Error but an interrupt.
  void salvage(DeadlineWaiter& waiter);

 private:
  bool wait_for_capacity(DeadlineWaiter& waiter);
  // Where this frame of a level is kept until it is halved.
  std::byte* frame_buffer(std::size_t level, std::int64_t frame) const;
  // Call it when `frame` is in its buffer. If that completes a coarser frame, writes that one.
  void halve_if_complete(std::size_t level, std::int64_t frame);
  // Makes the next frame of the next level from the `count` frames in this level's buffer.
  void halve_buffered(std::size_t level, std::int64_t count);
  // Reads back the frames before `end` that the next level still lacks, and passes them on.
  void catch_up(std::size_t level, std::int64_t end, Workspace& workspace);
  // At the close, passes on each frame that is still waiting for the second of its pair.
  void halve_unpaired_frames(DeadlineWaiter& waiter);

  const std::vector<std::unique_ptr<LevelWriter>> writers_;
  const std::vector<Halving> halvings_;
  std::vector<Buffer> frame_buffers_;  // Two frames for each level. Empty without a pyramid.
  std::size_t levels_ended_ = 0;       // Lets an interrupted close() resume.
};

}  // namespace headrace::streaming
