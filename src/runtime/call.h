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

namespace headrace {

using Clock = std::chrono::steady_clock;

class Budget;
class CallReservation;
class Timing;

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

// One call of the public API, as all the layers and threads that work for it see it: what it has
// done, and whether it must stop. Thread-safe. Make it on the calling thread.
class Call {
 public:
  // How often the calling thread polls for an interrupt. Polling takes the GIL in Python, so it is
  // kept rare, yet Ctrl-C still feels immediate.
  static constexpr std::chrono::milliseconds kPollInterval{20};

  explicit Call(RunOptions options = {});
  // For tidying up after another call has stopped: this one stops by itself after `patience`.
  explicit Call(Clock::duration patience);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  const RunOptions& options() const { return options_; }
  Counters& counters() { return counters_; }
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
  // Everything but peak_memory.
  Stats stats() const;

  void stop() { stopped_ = true; }
  // A failure on several threads stops the call. This goes on after one that has been dealt with,
  // once all of them have ended.
  void carry_on() { stopped_ = interrupted_; }
  // On the calling thread this also polls RunOptions::interrupted, which may throw.
  bool stopped();
  // Throws ErrorKind::interrupted if stopped(). Long loops and waits call it often.
  void check();
  // Sleeps, with check() in between.
  void sleep(Clock::duration time);

  // Keeps `held` alive until the call ends.
  void keep(std::shared_ptr<void> held);

  // A message from another thread waits for the calling one's next check(). The same warning is
  // given once.
  void log(LogLevel level, const std::string& message) const;
  void warn(const std::string& message) const { log(LogLevel::warning, message); }

  bool on_calling_thread() const { return std::this_thread::get_id() == caller_; }
  // How long this thread may wait between two checks. There may be thousands of others, which have
  // no callbacks to run.
  Clock::duration poll_interval() const {
    return on_calling_thread() ? kPollInterval : 10 * kPollInterval;
  }

  // Marks this thread as holding memory. A call that a callback makes meanwhile must not wait for
  // that, so it gets a budget of its own.
  class Holding {
   public:
    Holding();
    Holding(const Holding&) = delete;
    Holding& operator=(const Holding&) = delete;
    ~Holding();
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
  bool interrupted_ = false;              // Likewise.
  std::atomic<bool> stopped_ = false;
  Counters counters_;
  const std::unique_ptr<Timing> timing_;
  mutable std::atomic<bool> has_messages_ = false;

  mutable std::mutex mutex_;  // Guards all below.
  std::vector<std::shared_ptr<void>> kept_;
  mutable std::vector<std::pair<LogLevel, std::string>> messages_;
  mutable std::set<std::uint64_t> warned_;  // Fingerprints.
};

}  // namespace headrace
