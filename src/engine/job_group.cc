#include "engine/job_group.h"

#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/os/os.h"
#include "format/document.h"
#include "plan/planner.h"
#include "runtime/call_reservation.h"
#include "runtime/memory_costs.h"
#include "runtime/parallel_for.h"
#include "runtime/thread_pool.h"

namespace headrace {
namespace {

// JobSharing::extra_memory takes up to a quarter of any limit, so a job of a group needs a limit
// that is this much larger than its own memory.
constexpr double kSharingMargin = 4.0 / 3;
// While other calls hold memory, a plan that is up to this much slower beats waiting for them.
constexpr double kToleratedSlowdown = 2;

std::int64_t usable_files() {
  // No plan gains from more open files than these.
  constexpr std::size_t kMaxFiles = 4096;
  // Leave half to the program that embeds the library.
  return static_cast<std::int64_t>(std::min(os::open_file_limit() / 2, kMaxFiles));
}

// The least whole number of bytes with which the job has a schedule.
std::uint64_t min_memory(const PlanResult& planned) {
  return static_cast<std::uint64_t>(planned.minimum) + 1;
}

}  // namespace

JobGroup::JobGroup(Call& call, std::string_view operation, std::string scratch_near)
    : call_(call), limits_(call, operation, std::move(scratch_near)), monitor_(call) {}

std::uint64_t JobGroup::memory_for_jobs() const {
  const std::uint64_t limit = limits_.memory();
  return limit - std::min(limit, baseline_);
}

// The part of memory_for_jobs() that a job can count on getting sooner or later.
std::uint64_t JobGroup::obtainable_memory() {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t all = memory_for_jobs();
  return admitted_ ? std::min(largest_job_, all) : all - std::min(all, call_.budget().pinned());
}

void JobGroup::measure_process() {
  if (call_.options().whole_process && baseline_ == 0) {
    baseline_ = os::resident_memory() + kUntouchedCodeMemory;
  }
}

// The option that a refusal suggests changing, if there is one.
std::string_view JobGroup::what_to_make_smaller() const {
  if (limits_.operation() != "copy") return "";
  return call_.options().command_line ? "--chunks or --shards" : "chunks or shards";
}

void JobGroup::refuse() const { limits_.refuse(what_to_make_smaller()); }

// Records the limit that a job of this size needs. Unless it `fits`, raises the limit or throws.
void JobGroup::require(double job_memory, bool fits) {
  limits_.note_need(std::floor(job_memory) + static_cast<double>(baseline_) + 1);
  if (!fits) limits_.grow_or_refuse(what_to_make_smaller(), call_, sharing_.extra_memory);
}

// Follows the same rule as read_document(), so that a limit named by that is enough here too.
void JobGroup::require_for_metadata(std::uint64_t memory, bool refuse_now) {
  if (memory == 0) return;
  const bool whole_process = call_.options().whole_process;
  const std::uint64_t needed =
      memory + (whole_process ? initial_resident_memory() + kUntouchedCodeMemory : 0);
  require(static_cast<double>(needed) - static_cast<double>(baseline_),
          !refuse_now || needed <= limits_.memory());
}

void JobGroup::share_among(const SharedNeeds& needs) {
  shared_needs_ = needs;
  measure_process();
  // A process that measures itself has counted what is held already.
  if (!call_.options().whole_process) baseline_ += needs.held;
  baseline_ += min_shared_memory(needs);
  require(0, /*fits=*/true);

  sharing_ = plan_sharing(needs, {obtainable_memory(), limits_.threads(), usable_files()});
  baseline_ += sharing_.extra_memory;
  monitor_.set_baseline(baseline_);
  // Each small job asks for only one worker.
  cpu_pool().grow_to(static_cast<std::size_t>(limits_.threads()));
  if (CallReservation* call_reservation = call_.call_reservation())
    call_reservation->hold(baseline_);
}

void JobGroup::admit() {
  CallReservation* const call_reservation = call_.call_reservation();
  if (call_reservation == nullptr) return;
  const std::scoped_lock lock(mutex_);
  call_reservation->admit(baseline_, largest_job_);
  admitted_ = true;
}

void JobGroup::run_all(std::span<const std::uint64_t> sizes, FunctionRef<void(std::size_t)> task,
                       const std::function<void()>& tick) {
  const auto tick_and_poll = [&] {
    if (tick) tick();
    monitor_.poll();
  };
  for (const bool small : {false, true}) {
    std::vector<std::size_t> picked;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      if (sharing_.is_small(sizes[index]) == small) picked.push_back(index);
    }
    const auto run_picked = [&](std::size_t at) { task(picked[at]); };
    const std::size_t width = small ? sharing_.small_jobs : 1;
    parallel_for(picked.size(), width, call_, run_picked, tick_and_poll);
  }
}

Schedule JobGroup::plan(Job job) {
  measure_process();
  job.one_of_many = shared_needs_.has_value();
  job.shares_committer = shared_needs_ && shared_needs_->shares_committer;
  // Small metadata is written while the job's buffers are still in their pool.
  if (job.metadata <= kAlwaysAllowedDocumentMemory) job.held += std::exchange(job.metadata, 0);
  // The need is noted first, so that a refusal of the schedule names a limit that does for both.
  require_for_metadata(job.metadata, /*refuse_now=*/false);
  Schedule schedule = choose_schedule(job);
  require_for_metadata(job.metadata, /*refuse_now=*/true);

  const std::scoped_lock lock(mutex_);
  if (!admitted_) {
    largest_job_ = std::max(
        {largest_job_, job.metadata, static_cast<std::uint64_t>(schedule.concurrency.memory)});
  }
  return schedule;
}

PlanResult JobGroup::plan_within(const Job& job, std::uint64_t memory, int threads) const {
  const auto free_scratch = [&]() -> std::uint64_t {
    try {
      // The destination is often on the same disk.
      return os::file_system(os::absolute(limits_.scratch())).free_bytes / 2;
    } catch (const Error& error) {
      call_.log(LogLevel::info, error.what());
      return 0;
    }
  };
  return plan_job(job, {memory, threads, usable_files()}, free_scratch);
}

Schedule JobGroup::choose_schedule(Job job) {
  const bool small = sharing_.is_small(job.count.product() * job.value_size);
  const int threads = small ? 1 : limits_.threads();
  const std::optional<std::uint64_t> limit_for_strings = allow_for_longest_strings(job, threads);

  PlanResult planned =
      plan_within(job, memory_for_jobs() / (small ? sharing_.small_jobs : 1), threads);
  if (small && !planned.schedule) planned = plan_within(job, memory_for_jobs(), threads);
  // The baseline includes extra_memory, which depends on the present limit. The need must be enough
  // under any limit, so the margin takes its place.
  const double need =
      shared_needs_ ? planned.minimum * kSharingMargin - static_cast<double>(sharing_.extra_memory)
                    : planned.minimum;
  require(need, planned.schedule.has_value());
  // If that did not throw, it has raised the limit.
  if (!planned.schedule) planned = plan_within(job, memory_for_jobs(), threads);
  HEADRACE_ASSERT(planned.schedule.has_value());
  if (!limit_for_strings) return fit_beside_other_calls(job, std::move(planned), threads, small);

  // The long strings may fit after all, if the job does one thing at a time and has all the rest.
  Schedule schedule = plan_within(job, min_memory(planned), 1).schedule.value_or(*planned.schedule);
  schedule.concurrency.memory =
      std::max(schedule.concurrency.memory, static_cast<double>(obtainable_memory()));
  schedule.limit_for_longest_strings = *limit_for_strings;
  return schedule;
}

// Makes the job count on the longest strings that are known, if the limit allows that. If not, it
// returns a limit that would.
std::optional<std::uint64_t> JobGroup::allow_for_longest_strings(Job& job, int threads) {
  if (job.source.max_characters <= job.source.characters) return std::nullopt;
  Job cautious = job;
  cautious.source.characters = job.source.max_characters;
  const PlanResult planned = plan_within(cautious, memory_for_jobs(), threads);
  if (planned.schedule) {
    job = cautious;
    return std::nullopt;
  }
  const auto needed =
      static_cast<std::uint64_t>(planned.minimum * (shared_needs_ ? kSharingMargin : 1));
  return round_up(needed + baseline_ + kResidentSizeJitter, kMiB);
}

// `planned` has a schedule for all of memory_for_jobs(), some of which others may hold.
Schedule JobGroup::fit_beside_other_calls(const Job& job, PlanResult planned, int threads,
                                          bool small) {
  const std::uint64_t obtainable = obtainable_memory();
  if (planned.schedule->concurrency.memory > static_cast<double>(obtainable + 1)) {
    // If even the smallest plan does not fit, it is the one to wait for.
    PlanResult smaller = plan_within(job, std::max(obtainable, min_memory(planned)), threads);
    if (smaller.schedule) planned = std::move(smaller);
  }
  if (small) return *planned.schedule;

  const std::uint64_t free_now = call_.budget().available(memory_for_jobs());
  if (planned.schedule->concurrency.memory > static_cast<double>(free_now)) {
    const PlanResult smaller = plan_within(job, free_now, threads);
    if (smaller.schedule && smaller.schedule->cost < kToleratedSlowdown * planned.schedule->cost) {
      return *smaller.schedule;
    }
  }
  return *planned.schedule;
}

}  // namespace headrace
