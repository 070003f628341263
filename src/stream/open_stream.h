#pragma once

#include <list>
#include <memory>
#include <optional>

#include "headrace/stream.h"
#include "stream/pyramid_writer.h"
#include "stream/writer_lock.h"

namespace headrace::streaming {

// All that a stream holds while it is open.
class OpenStream {
 public:
  // `counters` is for the finest array. It makes every check before it changes anything.
  OpenStream(const Location& location, const StreamSpec& spec, const RunOptions& run,
             FrameCounters& counters);

  const FrameLayout& frame_layout() const { return *frame_layout_; }
  PyramidWriter& pyramid_writer() { return *pyramid_writer_; }
  Call& call() { return call_; }
  void close(Waiter& waiter);
  // These two are thread-safe.
  Stats stats();
  std::uint64_t memory();

 private:
  void tell_groups_above(Call& call) const;

  const Location location_;
  Call call_;
  CallLimits limits_;
  std::list<WriterLock> writer_locks_;
  std::optional<MemoryReservation> reservation_;
  std::list<FrameCounters> coarser_counters_;
  const FrameLayout* frame_layout_ = nullptr;
  std::unique_ptr<PyramidWriter> pyramid_writer_;
};

}  // namespace headrace::streaming
