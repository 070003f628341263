#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/job_monitor.h"
#include "plan/job.h"
#include "plan/job_sharing.h"
#include "runtime/budget.h"
#include "runtime/call_limits.h"

namespace headrace {

// The jobs of one call. It fits the schedule of each job to the call's limits, and to what other
// calls hold of a shared budget. Most calls have one job. A call with many jobs calls share_among()
// first, and its threads may then plan and run jobs concurrently.
//
// The memory limit is split in two. The baseline is what the call holds beside its jobs, and with
// RunOptions::whole_process also all that the process held before. The rest is memory_for_jobs().
// No schedule takes more than that, so each job can run at least alone, and none waits for ever.
class JobGroup {
 public:
  // The arguments are those of CallLimits.
  JobGroup(Call& call, std::string_view operation, std::string scratch_near = {});

  Call& call() const { return call_; }
  const CallLimits& limits() const { return limits_; }
  JobMonitor& monitor() { return monitor_; }
  std::uint64_t baseline() const { return baseline_; }
  std::uint64_t memory_for_jobs() const;

  // The job must not be empty. Throws ErrorKind::memory, naming the smallest limit that works.
  Schedule plan(Job job);
  // Throws the same error, naming a limit that is enough for all jobs that have been planned.
  [[noreturn]] void refuse() const;
  // Reserves the memory of a call that runs under a CallReservation, and otherwise does nothing.
  // Call it after planning all jobs and before changing anything. Jobs that are planned later stay
  // within the memory of the largest one so far, if they can.
  void admit();

  // Adds the memory that the jobs share to the baseline, so that each job need not count it again.
  // Call it before any plan().
  void share_among(const SharedNeeds& needs);
  const JobSharing& sharing() const { return sharing_; }
  // Runs task(i), a job of sizes[i] bytes, for each i. The large jobs run one after another on this
  // thread, and then the small ones concurrently. `tick` runs periodically on this thread.
  void run_all(std::span<const std::uint64_t> sizes, FunctionRef<void(std::size_t)> task,
               const std::function<void()>& tick = {});

 private:
  void measure_process();
  std::string_view what_to_make_smaller() const;
  void require(double job_memory, bool fits);
  void require_for_metadata(std::uint64_t memory, bool refuse_now);
  std::uint64_t obtainable_memory();

  PlanResult plan_within(const Job& job, std::uint64_t memory, int threads) const;
  Schedule choose_schedule(Job job);
  std::optional<std::uint64_t> allow_for_longest_strings(Job& job, int threads);
  Schedule fit_beside_other_calls(const Job& job, PlanResult planned, int threads, bool small);

  Call& call_;
  CallLimits limits_;
  JobMonitor monitor_;
  std::uint64_t baseline_ = 0;
  std::optional<SharedNeeds> shared_needs_;  // Empty for a call of one job.
  JobSharing sharing_;

  std::mutex mutex_;               // Guards all below.
  std::uint64_t largest_job_ = 0;  // The most memory of a job that was planned before admit().
  bool admitted_ = false;
};

}  // namespace headrace
