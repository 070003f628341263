#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include "runtime/call.h"
#include "runtime/settings.h"

namespace headrace {

// What one call may use: its own options, or else the process's defaults.
//
// A memory limit that the user set is hard, so work that does not fit is refused, with the least
// limit that would do. A default that nobody set grows to that least limit instead, with a warning.
// Every planner decides this through note_need() and grow_or_refuse(). Thread-safe.
class CallLimits {
 public:
  // `operation` names the call in messages, such as "copy". Scratch files go near `scratch_near` if
  // that is on a disk. Throws for limits that can never work.
  CallLimits(Call& call, std::string_view operation, std::string scratch_near = {});

  Call& call() const { return call_; }
  std::string_view operation() const { return operation_; }
  int threads() const { return settings_.threads; }
  bool sync() const { return settings_.sync; }
  // The folder for scratch files.
  std::string scratch() const;

  std::uint64_t memory() const { return memory_; }
  bool memory_was_set() const { return settings_.memory_was_set; }
  // The least limit, in whole MiB, that covers every need noted so far.
  std::uint64_t minimum() const { return minimum_; }

  // Records that some part of the call needs a limit of at least `bytes`.
  void note_need(double bytes);
  // For a need that does not fit. Raises a default limit to minimum() plus `headroom` and warns
  // `caller`, or else calls refuse().
  void grow_or_refuse(std::string_view smaller, const Call& caller, std::uint64_t headroom = 0);
  // Throws ErrorKind::memory, naming minimum(). `smaller` is what else the user could make smaller,
  // such as "chunks", or empty.
  [[noreturn]] void refuse(std::string_view smaller) const;

 private:
  Call& call_;
  const std::string_view operation_;
  const std::string scratch_near_;
  Settings settings_;

  std::mutex mutex_;  // Guards changes to memory_ and minimum_.
  std::atomic<std::uint64_t> memory_ = 0;
  std::atomic<std::uint64_t> minimum_ = 0;
};

}  // namespace headrace
