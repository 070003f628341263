#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "headrace/stats.h"

namespace headrace {

class TraceFile;

// The timeline of a copy that runs as tasks in other threads or processes, written by the process
// that hands them out: a track for each worker, and a span for each task. Thread-safe.
class TaskTrace {
 public:
  // Empties the file, or throws if it cannot be written.
  explicit TaskTrace(const std::string& path);

  // Writes a span of `stats.seconds`. `start` is by the worker's clock, which may be off.
  void add(const std::string& name, const std::string& worker,
           std::chrono::system_clock::time_point start, const Stats& stats) const;
  // A failed write ends the trace, but not the copy. This returns the reason, if a write has
  // failed.
  std::optional<std::string> failure() const;

 private:
  std::shared_ptr<TraceFile> file_;
};

}  // namespace headrace
