#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "engine/job_group.h"
#include "engine/pass.h"

namespace headrace {

// Runs the passes of one job on the shared pools, holding the job's memory for as long as it lives.
// All of that memory is taken before the first step, so a worker waits only for storage.
class Executor {
 public:
  // Waits until the schedule's memory is free. `activity` names the job in progress reports.
  // `schedule` and `jobs` must outlive the executor.
  Executor(const Job& job, const Schedule& schedule, JobGroup& jobs, std::string_view activity);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  const Schedule& schedule() const { return schedule_; }
  JobGroup& jobs() const { return jobs_; }
  Call& call() const { return jobs_.call(); }
  MemoryReservation& reservation() { return reservation_; }

  // Runs a pass to its end. The first error stops the call, and is thrown once no thread works for
  // the pass any more.
  void run(const Pass& pass);
  // Sets a function that runs periodically on the calling thread. It replaces the previous one.
  void on_tick(std::function<void()> tick) { tick_ = std::move(tick); }
  // Throws if the call was stopped, runs the on_tick() function, and reports progress if that is
  // due.
  void tick();

  // Counts values that needed no work as progress.
  void skip(std::int64_t volume);
  // Reports that the job is complete.
  void report_end();

 private:
  class RunningPass;

  void count(std::int64_t volume, bool skipped);
  std::uint64_t memory_held();

  const Schedule& schedule_;
  JobGroup& jobs_;

  const std::uint64_t value_size_;
  const std::int64_t total_;  // In values, as is done_.
  MemoryReservation reservation_;
  const Call::MemoryHeldScope holding_;
  std::function<void()> tick_;
  ProgressMeter own_meter_;
  ProgressMeter& meter_;  // own_meter_, or the meter that the call's jobs share.
  std::atomic<std::int64_t> done_ = 0;
  // One for each worker, made on first use and kept from pass to pass.
  std::vector<std::unique_ptr<Workspace>> workspaces_;
};

}  // namespace headrace
