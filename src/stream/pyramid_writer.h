#pragma once

#include <memory>
#include <vector>

#include "stream/frame_pairing.h"
#include "stream/level_writer.h"

namespace headrace::streaming {

// Writes all of a stream's arrays: a single one, or the levels of an image pyramid, each of which
// is downsampled from the one before. For one thread at a time.
//
// Invariants:
// - At most one of the leading axes is halved. So a coarser frame is made from one finer frame or
//   from two, and a level buffers only the frames from the first of such a pair to the second.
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

  // The memory for the buffers of an image with these levels.
  static double memory(std::span<const FrameLayout* const> layouts,
                       const std::vector<Halving>& halvings);

  // Brings the coarser levels up to date, by reading back frames of the finer ones.
  PyramidWriter(std::vector<std::unique_ptr<LevelWriter>> writers, std::vector<Halving> halvings,
                MemoryReservation& reservation, Call& open_call);

  const LevelWriter& finest() const { return *writers_.front(); }
  // Waits until a frame can be accepted, and returns how many can. Returns zero if the waiter's
  // deadline passes first.
  std::int64_t wait_for_capacity(DeadlineWaiter& waiter);
  // Takes at most as many frames as that returned.
  void put(const Frames& frames, std::int64_t count);
  void flush(DeadlineWaiter& waiter);
  void close(DeadlineWaiter& waiter);
  // After a failure, tries to flush the finest level. Ignores any Error but an interrupt.
  void salvage(DeadlineWaiter& waiter);

 private:
  FramePairing pairing_of(std::size_t level) const {
    return {writers_[level]->layout(), halvings_[level]};
  }
  // Where this frame of a level is kept until it is halved.
  std::byte* frame_buffer(std::size_t level, std::int64_t frame) const;
  // Call it when `frame` is in its buffer. If that completes a coarser frame, writes that one.
  void halve_if_complete(std::size_t level, std::int64_t frame, const FramePairing& pairing);
  // Makes the next frame of the next level from a stack of one or two frames of this level.
  void halve_frames(std::size_t level, const Values& frames, std::int64_t count);
  // Reads back the frames before `end` that the next level still lacks, and passes them on.
  void catch_up(std::size_t level, std::int64_t end, Workspace& workspace);
  // At the close, passes on each frame that is still waiting for the second of its pair.
  void halve_unpaired_frames(DeadlineWaiter& waiter);

  const std::vector<std::unique_ptr<LevelWriter>> writers_;
  const std::vector<Halving> halvings_;
  std::vector<Buffer> frame_buffers_;  // One for each level. Empty without a pyramid.
  std::size_t levels_ended_ = 0;       // Lets an interrupted close() resume.
};

}  // namespace headrace::streaming
