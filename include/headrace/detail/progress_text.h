#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "headrace/run.h"

namespace headrace {

// Such as "0.42 s", "3 min 20 s" or "2 h 05 min".
std::string format_time(double seconds);

// Formats the progress reports of one call, for a front end that shows them.
class ProgressText {
 public:
  // Such as "copying: 42% of 2.25 GiB, 1.1 GiB/s, 12 s left, memory 53 MiB". Given the `columns`
  // of a terminal, the line fits into them, and has a bar if there is room. It must be given every
  // report, since rates count from the start of the current activity.
  std::string line(const Progress& progress, std::optional<int> columns);
  // Whether it is time for another line in a log, which cannot be redrawn. The intervals grow.
  bool log_line_due();

 private:
  using Clock = std::chrono::steady_clock;

  std::string activity_;
  Clock::time_point activity_start_ = Clock::now();
  Clock::time_point last_report_ = activity_start_;

  Clock::time_point last_log_line_ = activity_start_;
  Clock::duration log_interval_ = std::chrono::seconds(2);  // A quick job logs nothing.
};

}  // namespace headrace
