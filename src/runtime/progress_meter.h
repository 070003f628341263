#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/function_ref.h"
#include "runtime/call.h"

namespace headrace {

// Tracks the progress of one activity, in bytes of values, for RunOptions::progress. Any thread may
// advance it, but only the calling thread reports.
class ProgressMeter {
 public:
  ProgressMeter(Call& call, std::string_view activity, std::uint64_t total)
      : call_(call), activity_(activity), total_(total) {}

  void advance(std::uint64_t bytes) { done_ += bytes; }
  // For values that needed no work.
  void skip(std::uint64_t bytes) {
    done_ += bytes;
    skipped_ += bytes;
  }

  // `held` gives the memory that the call holds now.
  void report_if_due(FunctionRef<std::uint64_t()> held);
  void report_end(std::uint64_t held) { report(total_, held); }

 private:
  void report(std::uint64_t done, std::uint64_t held);

  Call& call_;
  const std::string_view activity_;
  const std::uint64_t total_;
  std::atomic<std::uint64_t> done_ = 0;
  std::atomic<std::uint64_t> skipped_ = 0;
  Clock::time_point last_report_ = Clock::now();
};

}  // namespace headrace
