#pragma once

#include <memory>
#include <vector>

#include "kernel/halve.h"
#include "stream/level_writer.h"

namespace headrace::streaming {

// A stream's arrays: one, or the levels of an image, each of which is fed from the one before. Of
// the leading axes only the last may be halved, so a coarser frame comes from one or two finer
// ones. For one thread at a time.
class PyramidWriter {
 public:
  // Makes each level start where the one before can go on feeding it.
  static void align(std::vector<LevelStartState>& starts, const std::vector<Halving>& halvings);

  // Brings the coarser levels up to date.
  PyramidWriter(std::vector<std::unique_ptr<LevelWriter>> writers, std::vector<Halving> halvings,
                MemoryReservation& reservation, Call& open_call);

  // Takes as many of these frames as there is room for, after waiting for some. Zero if the time
  // is up. The values' first axis is that of the frames.
  std::int64_t append(const Values& frames, std::int64_t count, DeadlineWaiter& waiter);
  void flush(DeadlineWaiter& waiter);
  void close(DeadlineWaiter& waiter);
  // After a failure, stores what still can be of the finest array.
  void salvage(DeadlineWaiter& waiter);

 private:
  bool wait_for_capacity(DeadlineWaiter& waiter);
  // Where this frame of a level waits to be halved.
  std::byte* frame_buffer(std::size_t level, std::int64_t frame) const;
  // That frame is in its place.
  void halve_if_complete(std::size_t level, std::int64_t frame);
  // Makes the next frame of the next level from this many that are waiting.
  void halve_buffered(std::size_t level, std::int64_t count);
  void catch_up(std::size_t level, std::int64_t end, Workspace& workspace);
  void halve_unpaired_frames(DeadlineWaiter& waiter);

  const std::vector<std::unique_ptr<LevelWriter>> writers_;
  const std::vector<Halving> halvings_;
  std::vector<Buffer> frame_buffers_;  // Two frames for each level of an image.
  std::size_t levels_ended_ = 0;
};

}  // namespace headrace::streaming
