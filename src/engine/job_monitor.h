#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>

#include "runtime/progress_meter.h"

namespace headrace {

// Adds up the progress and the memory of one call's jobs, for its progress reports and its stats.
// begin() and end() are for the calling thread; all else is thread-safe.
class JobMonitor {
 public:
  explicit JobMonitor(Call& call) : call_(call) {}

  // From begin() to end(), all jobs report their progress as one activity of `total` bytes.
  void begin(std::string_view activity, std::uint64_t total);
  void end();
  // Null except between begin() and end().
  ProgressMeter* progress() { return progress_ ? &*progress_ : nullptr; }
  // Throws if the call was stopped, and reports progress if that is due.
  void poll();

  // What the call holds beside its jobs.
  void set_baseline(std::uint64_t bytes);
  // A job counts with all that it has reserved while it runs. `peak` is the most that it used.
  void job_started(std::uint64_t reserved);
  void job_ended(std::uint64_t reserved, std::uint64_t peak);
  // The memory that the call holds. Running jobs count with all that they have reserved, except for
  // the caller's own job, which counts with the `used` part of its `reserved` bytes.
  std::uint64_t held(std::uint64_t reserved = 0, std::uint64_t used = 0);

  // Call::stats(), with the peak memory.
  Stats stats();

 private:
  Call& call_;
  std::optional<ProgressMeter> progress_;

  std::mutex mutex_;  // Guards all below.
  std::uint64_t baseline_ = 0;
  std::uint64_t reserved_ = 0;  // By the jobs that are running.
  std::uint64_t peak_ = 0;
};

}  // namespace headrace
