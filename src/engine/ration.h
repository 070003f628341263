#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include <string_view>

#include "base/budget.h"
#include "base/call_limits.h"
#include "engine/meter.h"
#include "plan/job.h"

namespace headrace {

// What one call may use, and the planning of its jobs within that. After share_among(), threads
// may plan and run jobs at once.
class Ration {
 public:
  // `what` names the call in errors, such as "copy". Scratch goes to `near` if that is on a disk.
  Ration(Call& call, std::string_view what, std::string near = {});

  Call& call() const { return call_; }
  bool sync() const { return limits_.sync(); }
  std::string scratch() const { return limits_.scratch(); }

  // The user's limit, and how much of it the process needs apart from any job.
  std::uint64_t limit() const { return limits_.memory(); }
  std::uint64_t baseline() const { return baseline_; }
  // The smallest limit for all that has been planned.
  std::uint64_t minimum() const { return limits_.minimum(); }

  // The job must not be empty. Throws ErrorKind::memory, naming the smallest limit that works.
  Schedule plan(Job job);
  // The same error, for all that has been planned.
  [[noreturn]] void refuse() const;
  // For a call under a Reservation, once it has planned all its jobs and before it changes
  // anything. Jobs that are planned later keep to what the largest one so far takes, if they can.
  void admit();
  Budget& budget() { return call_.budget(); }

  // For a call of many jobs, before it plans any. It sets aside once what they would each count,
  // and `held`, which the call holds throughout. With `writes`, they share one Committer.
  struct Many {
    std::uint64_t held = 0;
    std::uint64_t to_come = 0;  // More that it will hold, beside its jobs.

    bool remote_source = false;
    bool remote_target = false;
    bool writes = false;
  };
  void share_among(const Many& many);
  // For that Committer.
  int backlog() const { return backlog_; }
  // How many requests for metadata or listings may be in flight.
  std::size_t width() const { return width_; }
  // Whether run_all() runs a job of this many bytes beside others.
  bool is_small(std::uint64_t bytes) const;
  std::size_t jobs_beside(std::uint64_t bytes) const {
    return is_small(bytes) ? small_jobs_ - 1 : 0;
  }
  // Progress is summed over all jobs from begin() to end(). `total` is in bytes of values.
  void begin(std::string_view activity, std::uint64_t total) {
    meter_.emplace(call_, activity, total);
  }
  void end();
  // Null outside those.
  Meter* meter() { return meter_ ? &*meter_ : nullptr; }
  // Checks for a stop, and reports progress if it is time.
  void attend();
  // Runs task(i), a job of sizes[i] bytes, for each i: the large ones in turn on this thread, and
  // the small ones side by side on others. `tick` runs now and then on this thread.
  void run_all(std::span<const std::uint64_t> sizes, FunctionRef<void(std::size_t)> task,
               const std::function<void()>& tick = {});

  // A job tells of its share when it starts and when it ends, and then of its peak too.
  void note_start(std::uint64_t share);
  void note_end(std::uint64_t share, std::uint64_t peak);
  // What the call holds, if one of its jobs holds `own` of its `share`.
  std::uint64_t held(std::uint64_t share = 0, std::uint64_t own = 0);
  // Call::stats(), with the peak memory.
  Stats stats() const;

 private:
  std::string_view advice() const;
  void measure_process();
  void require(double memory, bool fits);
  void require_for_metadata(std::uint64_t memory, bool refuse_now);
  Schedule choose(Job job);
  // The most that a job can count on getting.
  std::uint64_t reachable();
  std::uint64_t room() const { return limit() - std::min(limit(), baseline_); }
  Planned plan_within(const Job& job, std::uint64_t memory, int threads) const;

  Call& call_;
  CallLimits limits_;
  std::uint64_t baseline_ = 0;
  std::optional<Many> many_;
  std::size_t width_ = 1;
  std::size_t small_jobs_ = 1;  // At once.
  int backlog_ = 0;
  std::uint64_t extra_ = 0;  // The part of the baseline that grows with the limit.
  std::optional<Meter> meter_;

  std::mutex mutex_;           // Guards all below.
  std::uint64_t largest_ = 0;  // The memory of a job that was planned before admit().
  bool admitted_ = false;
  std::uint64_t shares_ = 0;  // Of the jobs that are running.
  std::uint64_t peak_ = 0;
};

}  // namespace headrace
