#include "engine/ration.h"

#include <cmath>
#include <utility>

#include "base/at_once.h"
#include "base/fail.h"
#include "base/os.h"
#include "base/reservation.h"
#include "base/thread_pool.h"
#include "format/document.h"
#include "headrace/text.h"
#include "plan/planner.h"
#include "plan/staffing.h"

namespace headrace {
namespace {

// A job below these sizes cannot keep a thread, or the network, busy for long by itself.
constexpr std::uint64_t kSmallForEachThread = 8 * kMiB;
constexpr std::uint64_t kSmallRemote = 64 * kMiB;
constexpr std::uint64_t kMostAtOnce = 48;

std::int64_t usable_files() {
  // The rest are for the program that we are part of.
  constexpr std::size_t kMost = 4096;
  return static_cast<std::int64_t>(std::min(os::open_file_limit() / 2, kMost));
}

}  // namespace

Ration::Ration(Call& call, std::string_view what, std::string near)
    : call_(call), limits_(call, what, std::move(near)) {}

Planned Ration::plan_within(const Job& job, std::uint64_t memory, int threads) const {
  const auto free_scratch = [&]() -> std::uint64_t {
    try {
      // The destination is often on the same disk.
      return os::file_system(os::absolute(scratch())).free_bytes / 2;
    } catch (const Error& error) {
      call_.log(LogLevel::info, error.what());
      return 0;
    }
  };
  return plan_job(job, {memory, threads, usable_files()}, free_scratch);
}

void Ration::measure_process() {
  if (call_.options().whole_process && baseline_ == 0) {
    baseline_ = os::resident_memory() + kUntouchedCodeMemory;
  }
}

// Raises a limit that nobody set, if it must.
void Ration::require(double memory, bool fits) {
  limits_.note_need(std::floor(memory) + static_cast<double>(baseline_) + 1);
  if (!fits) limits_.grow_or_refuse(advice(), call_, extra_);
}

void Ration::share_among(const Many& many) {
  many_ = many;
  measure_process();
  // A process that measures itself has counted what is held already.
  if (!call_.options().whole_process) baseline_ += many.held;
  const bool remote = many.remote_source || many.remote_target;
  baseline_ += many.to_come + Buffer::kPoolSlack + (remote ? kTransportMemory : 0);
  const std::uint64_t each_thread = kThreadMemory + (remote ? kRequestMemory : 0);
  const std::uint64_t each_commit = commit_memory(many.remote_target);
  // The minimum has one of each, so that it is the same under every limit.
  baseline_ += each_thread + each_commit;
  require(0, true);

  const std::uint64_t spare = reachable() / 8;
  const auto files = static_cast<std::uint64_t>(usable_files()) / 16;
  const std::uint64_t threads = limits_.threads();
  const auto affordable = [&](std::uint64_t each, std::uint64_t wanted) {
    return std::min(1 + spare / each, std::max<std::uint64_t>(wanted, 1));
  };
  width_ = affordable(each_thread, std::min(remote ? kMostAtOnce : threads, files));
  small_jobs_ = many.remote_source ? width_ : std::min<std::size_t>(width_, threads);
  const std::uint64_t backlog = many.remote_target ? std::min<std::uint64_t>(4 * files, 64) : 4096;
  backlog_ = many.writes ? static_cast<int>(affordable(each_commit, backlog)) : 1;
  extra_ = (width_ - 1) * each_thread + (backlog_ - 1) * each_commit;
  baseline_ += extra_;
  peak_ = baseline_;
  cpu_pool().grow_to(threads);
  if (Reservation* reservation = call_.reservation()) reservation->hold(baseline_);
}

void Ration::admit() {
  Reservation* const reservation = call_.reservation();
  if (reservation == nullptr) return;
  const std::scoped_lock lock(mutex_);
  reservation->admit(baseline_, largest_);
  admitted_ = true;
}

std::uint64_t Ration::reachable() {
  const std::scoped_lock lock(mutex_);
  return admitted_ ? std::min(largest_, room()) : room() - std::min(room(), budget().lasting());
}

bool Ration::is_small(std::uint64_t bytes) const {
  return many_ && small_jobs_ > 1 &&
         bytes < (many_->remote_source ? kSmallRemote : kSmallForEachThread * limits_.threads());
}

void Ration::attend() {
  call_.check();
  if (meter_) meter_->report_if_due([this] { return held(); });
}

void Ration::run_all(std::span<const std::uint64_t> sizes, FunctionRef<void(std::size_t)> task,
                     const std::function<void()>& tick) {
  const auto each_tick = [&] {
    if (tick) tick();
    attend();
  };
  for (const bool small : {false, true}) {
    std::vector<std::size_t> picked;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      if (is_small(sizes[index]) == small) picked.push_back(index);
    }
    for_each_at_once(
        picked.size(), small ? small_jobs_ : 1, call_, [&](std::size_t at) { task(picked[at]); },
        each_tick);
  }
}

void Ration::end() {
  if (meter_) meter_->report_end(held());
  meter_.reset();
}

// By the rule that read_document() follows, so that the limit which it names is enough here too.
void Ration::require_for_metadata(std::uint64_t memory, bool refuse_now) {
  if (memory == 0) return;
  const std::uint64_t needed =
      memory +
      (call_.options().whole_process ? initial_resident_memory() + kUntouchedCodeMemory : 0);
  require(static_cast<double>(needed) - static_cast<double>(baseline_),
          !refuse_now || needed <= limit());
}

Schedule Ration::plan(Job job) {
  measure_process();
  job.among_many = many_.has_value();
  job.shares_committer = many_ && many_->writes;
  // Small metadata is written while the job's buffers are still in their pool.
  if (job.metadata <= kAffordableDocument) job.held += std::exchange(job.metadata, 0);
  require_for_metadata(job.metadata, false);
  Schedule schedule = choose(job);
  require_for_metadata(job.metadata, true);
  const std::scoped_lock lock(mutex_);
  if (!admitted_) {
    largest_ =
        std::max({largest_, job.metadata, static_cast<std::uint64_t>(schedule.staff.memory)});
  }
  return schedule;
}

Schedule Ration::choose(Job job) {
  const bool small = is_small(job.count.product() * job.value_size);
  const int threads = small ? 1 : limits_.threads();
  std::uint64_t ample = 0;
  if (job.source.most_characters > job.source.characters) {
    Job cautious = job;
    cautious.source.characters = job.source.most_characters;
    const Planned planned = plan_within(cautious, room(), threads);
    if (planned.schedule) {
      job = cautious;
    } else {
      ample = static_cast<std::uint64_t>(planned.minimum * (many_ ? 4.0 / 3 : 1)) + baseline_ +
              kResidentSizeJitter;
    }
  }
  Planned planned = plan_within(job, small ? room() / small_jobs_ : room(), threads);
  if (small && !planned.schedule) planned = plan_within(job, room(), threads);
  // What share_among() adds under a larger limit is up to a quarter of the rest.
  require(many_ ? planned.minimum * 4 / 3 - static_cast<double>(extra_) : planned.minimum,
          planned.schedule.has_value());
  if (!planned.schedule) planned = plan_within(job, room(), threads);
  HEADRACE_ASSERT(planned.schedule.has_value());

  if (ample > 0) {
    // The long strings may fit after all, if the job does one thing at a time and has all the rest.
    const auto least = static_cast<std::uint64_t>(planned.minimum) + 1;
    Schedule schedule = plan_within(job, least, 1).schedule.value_or(*planned.schedule);
    schedule.staff.memory = std::max(schedule.staff.memory, static_cast<double>(reachable()));
    schedule.ample_limit = round_up(ample, kMiB);
    return schedule;
  }
  if (const std::uint64_t most = reachable();
      planned.schedule->staff.memory > static_cast<double>(most + 1)) {
    // If even the smallest plan does not fit, it is the one to wait for.
    const auto least = static_cast<std::uint64_t>(planned.minimum) + 1;
    Planned smaller = plan_within(job, std::max(most, least), threads);
    if (smaller.schedule) planned = smaller;
  }
  if (small) return *planned.schedule;
  // While other calls hold memory, a somewhat slower plan beats waiting for them.
  const std::uint64_t available = budget().available(limit() - baseline_);
  if (planned.schedule->staff.memory > static_cast<double>(available)) {
    Planned smaller = plan_within(job, available, threads);
    if (smaller.schedule && smaller.schedule->cost < 2 * planned.schedule->cost)
      return *smaller.schedule;
  }
  return *planned.schedule;
}

std::string_view Ration::advice() const {
  if (limits_.operation() != "copy") return "";
  return call_.options().command_line ? "--chunks" : "chunks";
}

void Ration::refuse() const { limits_.refuse(advice()); }

void Ration::note_start(std::uint64_t share) {
  const std::scoped_lock lock(mutex_);
  shares_ += share;
}

void Ration::note_end(std::uint64_t share, std::uint64_t peak) {
  const std::uint64_t all = held(share, peak);
  const std::scoped_lock lock(mutex_);
  shares_ -= share;
  peak_ = std::max(peak_, all);
}

std::uint64_t Ration::held(std::uint64_t share, std::uint64_t own) {
  const std::scoped_lock lock(mutex_);
  return (many_ ? baseline_ : 0) + shares_ - share + own;
}

Stats Ration::stats() const {
  Stats stats = call_.stats();
  stats.peak_memory = call_.options().whole_process ? os::peak_resident_memory() : peak_;
  return stats;
}

}  // namespace headrace
