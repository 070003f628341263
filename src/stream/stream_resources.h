#pragma once

#include <list>
#include <memory>
#include <optional>

#include "headrace/stream.h"
#include "stream/display_windows.h"
#include "stream/pyramid_writer.h"
#include "stream/stream_target.h"
#include "stream/writer_lock.h"

namespace headrace::streaming {

// Everything that a stream holds while it is open: its locks, its memory and its writers.
class StreamResources {
 public:
  // Opens or creates the arrays. Whatever it refuses, it refuses before it changes them. `counters`
  // is for the finest level, and must outlive this object.
  StreamResources(const Location& location, const StreamSpec& spec, const RunOptions& run,
                  FrameCounters& counters);

  const FrameLayout& layout() const { return *layout_; }
  PyramidWriter& pyramid_writer() { return *pyramid_writer_; }
  FrameMetadataLog& frame_metadata() { return frame_metadata_.value(); }
  Call& call() { return call_; }
  // Stores the frame metadata on this thread if the background work is too far behind with it.
  void limit_metadata_backlog();
  // Stores the last frames. It can be called again after an interrupt.
  void close(DeadlineWaiter& waiter);
  StreamedImages images() const;
  // The stream's limits with the callbacks of `run`, for work that follows the stream.
  RunOptions limits_with(const RunOptions& run) const;
  // stats() and memory() are thread-safe.
  Stats stats();
  std::uint64_t memory();

 private:
  // Reserves the stream's memory, and returns the plan of each level.
  std::vector<LevelPlan> reserve_memory(const StreamTarget& target, bool resumes, Call& open_call);
  void start_writers(StreamTarget& target, const std::vector<LevelPlan>& plans, Call& open_call);
  // Updates the consolidated metadata of the groups that contain the stream's arrays.
  void refresh_parent_groups(Call& call) const;

  const Location location_;
  Call call_;  // For the background work. It lasts as long as the stream.
  std::shared_ptr<Store> root_;
  CallLimits limits_;
  std::list<WriterLock> writer_locks_;
  FrameCounters& counters_;
  std::vector<std::string> images_;  // Their paths. None for a plain array.
  std::optional<MemoryReservation> reservation_;
  std::optional<SpareMemory> spare_memory_;
  std::optional<FrameMetadataLog> frame_metadata_;
  std::list<FrameCounters> coarser_counters_;
  const FrameLayout* layout_ = nullptr;
  std::unique_ptr<PyramidWriter> pyramid_writer_;
};

}  // namespace headrace::streaming
