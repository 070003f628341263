#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/os/os.h"
#include "runtime/call.h"
#include "runtime/file_lock.h"

namespace headrace {

// A timeline in Chrome's trace format. The file is valid JSON after every write. It holds one small
// buffer, and drops more and more short spans as the file grows. Thread-safe. Once it is open, its
// errors never fail a call.
class TraceFile {
 public:
  // The TraceFile that is already open at this path, or else a new one.
  static std::shared_ptr<TraceFile> at(const std::string& path);

  explicit TraceFile(const std::string& path);

  // Adds a span to this thread's track, which its first span names after `role`. `details` is a
  // JSON object or empty.
  void span(std::string_view name, std::string_view role, Clock::time_point start,
            Clock::time_point end, bool nested, std::string_view details = {});
  // Adds a point to the graphs of the counters, unless the last one is recent.
  void sample(Counters& counters, Clock::time_point now);
  // Adds a span for a whole call to the track of calls, and flushes the buffer.
  void end_call(Clock::time_point start, const Stats& stats);
  // The same for a task that ran elsewhere, on the track named `worker`.
  void end_task(std::string_view name, const std::string& worker, Clock::time_point start,
                const Stats& stats);

  // Why the file ends early, if it does.
  std::optional<std::string> failure();

 private:
  double microseconds(Clock::time_point time) const;
  // A forked child must leave the file, and the mutex, to its parent.
  bool inherited() const;
  // These need mutex_.
  void name_track(int track, std::string_view name);
  void write_stats_span(std::string_view name, int track, Clock::time_point start,
                        const Stats& stats);
  void flush();

  const void* const process_;
  const std::uint64_t serial_;
  const Clock::time_point origin_ = Clock::now();
  std::atomic<Clock::duration> min_span_ = Clock::duration::zero();
  std::atomic<Clock::time_point> next_sample_ = origin_;
  std::optional<FileLock> lock_;

  std::mutex mutex_;  // Guards all below.
  os::File file_;
  std::uint64_t size_ = 0;  // Without the closing brackets.
  std::string buffer_;
  std::map<std::string, int> worker_tracks_;
  Clock::time_point flushed_ = origin_;
  std::optional<std::string> failure_;
};

}  // namespace headrace
