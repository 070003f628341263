#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "headrace/run.h"
#include "headrace/stats.h"
#include "runtime/cache_miss_detector.h"

namespace headrace {

using Clock = std::chrono::steady_clock;

class Budget;
class CallReservation;
class Timing;

// A statistic that any thread may add to.
class Counter {
 public:
  void operator+=(std::uint64_t amount) { value_.fetch_add(amount, std::memory_order_relaxed); }
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

// Stores count bytes_read, read_requests and their own retries; the engine counts the rest.
struct Counters {
  Counter bytes_read;
  Counter bytes_decoded;
  Counter bytes_written;
  Counter bytes_spilled;
  Counter read_requests;
  Counter objects_written;
  Counter objects_skipped;
  Counter chunks_passed_through;
  Counter retries;
};

// The context of one call of the public API, shared by all layers and threads that work for it: its
// options, its counters, and whether it must stop. Thread-safe. Construct it on the calling thread.
class Call {
 public:
  // How often the calling thread polls for an interrupt. Polling takes the GIL in Python, so it is
  // kept rare, yet Ctrl-C still feels immediate.
  static constexpr std::chrono::milliseconds kPollInterval{20};

  explicit Call(RunOptions options = {});
  // For cleaning up after another call has stopped. This call stops by itself after `timeout`.
  explicit Call(Clock::duration timeout);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  const RunOptions& options() const { return options_; }
  Counters& counters() { return counters_; }
  CacheMissDetector& cache_misses() { return cache_misses_; }
  Timing& timing() const { return *timing_; }
  // Its own limit, or else the process's.
  std::uint64_t memory_limit() const;
  // Whether its memory comes out of the budget that the process's calls share.
  bool shares_limit() const { return !own_budget_; }
  // What its jobs take their memory from.
  Budget& budget() const;
  // Null unless it runs under CallReservation::run().
  CallReservation* call_reservation() const { return call_reservation_; }
  Clock::time_point start() const { return start_; }
  // The statistics so far, except for peak_memory.
  Stats stats() const;

  void stop() { stopped_ = true; }
  // Undoes stop(), unless the user interrupted the call. A failure in parallel work stops the call,
  // so a caller that has handled the failure uses this to continue. All that work must have ended.
  void clear_stop() { stopped_ = interrupted_; }
  // On the calling thread this also polls RunOptions::interrupted, which may throw.
  bool stopped();
  // Throws ErrorKind::interrupted if stopped(). Long loops and waits call it often.
  void check();
  // Sleeps, with check() in between.
  void sleep(Clock::duration time);

  // Keeps `held` alive until the call ends.
  void keep(std::shared_ptr<void> held);

  // RunOptions::log runs on the calling thread only, so a message from another thread is queued
  // until the calling thread's next check(). Repeated warnings are dropped.
  void log(LogLevel level, const std::string& message) const;
  void warn(const std::string& message) const { log(LogLevel::warning, message); }

  bool on_calling_thread() const { return std::this_thread::get_id() == caller_; }
  // How long this thread may wait between two checks. Threads other than the calling one poll less
  // often, since there may be thousands and they have no callbacks to run.
  Clock::duration poll_interval() const {
    return on_calling_thread() ? kPollInterval : 10 * kPollInterval;
  }

  // Marks this thread as holding budget memory while it lives. If a user's callback makes another
  // call meanwhile, that call gets a budget of its own, since waiting for the outer call's memory
  // would deadlock.
  class MemoryHeldScope {
   public:
    MemoryHeldScope();
    MemoryHeldScope(const MemoryHeldScope&) = delete;
    MemoryHeldScope& operator=(const MemoryHeldScope&) = delete;
    ~MemoryHeldScope();
  };

 private:
  friend class CallReservation;

  void deliver_messages() const;

  const RunOptions options_;
  const std::unique_ptr<Budget> own_budget_;
  CallReservation* call_reservation_ = nullptr;
  const std::thread::id caller_ = std::this_thread::get_id();
  const Clock::time_point start_ = Clock::now();
  const std::optional<Clock::time_point> deadline_;
  Clock::time_point last_poll_ = start_;  // Used by the calling thread only.
  bool interrupted_ = false;              // Used by the calling thread only.
  std::atomic<bool> stopped_ = false;
  Counters counters_;
  CacheMissDetector cache_misses_;
  const std::unique_ptr<Timing> timing_;
  mutable std::atomic<bool> has_messages_ = false;

  mutable std::mutex mutex_;  // Guards all below.
  std::vector<std::shared_ptr<void>> kept_;
  mutable std::vector<std::pair<LogLevel, std::string>> messages_;
  mutable std::set<std::uint64_t> warned_;  // Fingerprints of the warnings so far.
};

}  // namespace headrace
