#include "engine/executor.h"

#include <algorithm>

#include "engine/dispatcher.h"
#include "runtime/settings.h"
#include "runtime/timing.h"
#include "runtime/worker_group.h"

namespace headrace {
namespace {

// A job with at least this many requests in flight is never reported as being short of them.
constexpr double kRequestsToHideLatency = 64;

// The decoded size of all chunks that the job touches in this array.
double touched_chunk_bytes(const ArrayDesc& desc, const Job& job) {
  if (!desc.stored) return 0;
  return static_cast<double>(desc.window.count_cells(Box::of(job.count), desc.grid.chunks)) *
         static_cast<double>(desc.grid.chunks.product()) * static_cast<double>(job.value_size);
}

// Describes a starting job to the call's Timing, which uses that to name the bottleneck.
void note_job(const Job& job, const Schedule& schedule, Call& call) {
  const bool reads_target = job.goal == Job::Goal::compare || job.merges;
  const double chunk_bytes = touched_chunk_bytes(job.source, job) +
                             (reads_target ? touched_chunk_bytes(job.target, job) : 0);
  constexpr double kMaxChunkBytes = 0x1p60;  // Keeps the conversion to an integer defined.
  const std::optional<int>& threads = call.options().threads;
  call.timing().note(JobReport{
      .bytes = static_cast<std::uint64_t>(job.count.product()) * job.value_size,
      .chunk_bytes = static_cast<std::uint64_t>(std::min(chunk_bytes, kMaxChunkBytes)),
      .workers = schedule.concurrency.workers,
      .threads = threads ? *threads : settings().threads,
      .requests_limited_by_memory = schedule.concurrency.requests <
                                    std::min(schedule.read_requests / 4, kRequestsToHideLatency),
      .remote_source = job.source.remote,
      .remote_target = job.goal == Job::Goal::write && job.target.remote,
      .encode_cost = job.goal == Job::Goal::write ? job.target.codec.encode_cost : 0,
  });
}

}  // namespace

// One pass while it runs: the dispatcher's steps on a WorkerGroup, with their reads prefetched.
class Executor::RunningPass {
 public:
  RunningPass(Executor& executor, const Pass& pass)
      : executor_(executor),
        pass_(pass),
        dispatcher_(pass, executor.schedule_.concurrency),
        // Waking another thread would cost a small read more than the read itself.
        on_calling_thread_(executor.workspaces_.size() == 1 && !dispatcher_.fetches()),
        own_slots_(executor.workspaces_.size(), Dispatcher::kNoSlot),
        workers_({.pool = cpu_pool(), .max_workers = executor.schedule_.concurrency.workers},
                 executor.call(),
                 [this](Lock& lock, int worker) { return run_step(lock, worker); }) {}

  void run() {
    Lock lock = workers_.lock();
    if (on_calling_thread_) {
      workers_.work_on_this_thread(lock);
    } else {
      workers_.wake_worker();
    }
    workers_.join(lock, [this] { executor_.tick(); });
  }

 private:
  bool run_step(Lock& lock, int worker) {
    std::optional<Dispatcher::Step> step = next_step(own_slots_[worker]);
    if (!step) {
      own_slots_[worker] = Dispatcher::kNoSlot;
      return false;
    }
    workers_.wake_worker();
    start_read_ahead();
    {
      const ScopedUnlock unlocked(lock);
      run(*step, worker);
    }
    dispatcher_.finished(*step);
    return true;
  }

  std::optional<Dispatcher::Step> next_step(int& own_slot) {
    while (true) {
      start_prefetches();
      std::optional<Dispatcher::Step> step = dispatcher_.next_step(own_slot);
      const std::int64_t skipped = dispatcher_.take_skipped();
      if (pass_.counts_progress) executor_.skip(skipped);
      // Looking for a step may have ended tiles, and so made room for more prefetches.
      if (step || !dispatcher_.can_fetch()) return step;
    }
  }

  void run(Dispatcher::Step& step, int worker) {
    Call& call = executor_.call();
    if (on_calling_thread_) {
      executor_.tick();
    } else {
      call.check();
    }
    std::unique_ptr<Workspace>& workspace = executor_.workspaces_[worker];
    if (!workspace) workspace = std::make_unique<Workspace>(executor_.reservation_, call);
    {
      const ScopedTimer timed(call, step.phase->work);
      step.phase->run(*step.tile, step.box, step.fetched.get(), *workspace);
    }
    step.fetched.reset();
    if (pass_.counts_progress && step.phase == &pass_.phases.back()) {
      executor_.count(step.box.volume(), /*skipped=*/false);
    }
  }

  void start_prefetches() {
    while (auto next = dispatcher_.next_fetch()) {
      workers_.start_prefetch([this, step = std::make_shared<Dispatcher::Step>(std::move(*next))] {
        executor_.call().check();
        step->phase->source->fetch(step->box, *step->fetched, executor_.reservation_);
        const Lock lock = workers_.lock();
        dispatcher_.fetched(std::move(*step));
        workers_.wake_worker();
      });
    }
  }

  // Starts one more thread that fills the page cache, once the call's reads have missed it.
  void start_read_ahead() {
    if (read_ahead_threads_ == executor_.schedule_.concurrency.read_ahead_threads ||
        !executor_.call().cache_misses().detected() || !dispatcher_.wants_read_ahead()) {
      return;
    }
    if (!recent_chunks_) recent_chunks_ = std::make_unique<RecentChunks>();
    ++read_ahead_threads_;
    workers_.start_task(io_pool(), [this] {
      Workspace workspace(executor_.reservation_, executor_.call());
      Lock lock = workers_.lock();
      while (!workers_.halted()) {
        const std::optional<Dispatcher::ReadAhead> next = dispatcher_.next_read_ahead();
        if (!next) break;
        start_read_ahead();
        const ScopedUnlock unlocked(lock);
        try {
          next->source->read_ahead(next->box, *recent_chunks_, workspace);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the step itself will report it.
        }
      }
      --read_ahead_threads_;
    });
  }

  Executor& executor_;
  const Pass& pass_;
  Dispatcher dispatcher_;  // Guarded by the lock of workers_.
  const bool on_calling_thread_;
  std::vector<int> own_slots_;  // For each worker, its preferred slot. Guarded by the same lock.
  int read_ahead_threads_ = 0;  // Likewise.
  std::unique_ptr<RecentChunks> recent_chunks_;  // Null until something is read ahead.
  WorkerGroup workers_;
};

Executor::Executor(const Job& job, const Schedule& schedule, JobGroup& jobs,
                   std::string_view activity)
    : schedule_(schedule),
      jobs_(jobs),
      value_size_(job.value_size),
      total_(job.count.product()),
      reservation_(jobs.call().budget(), jobs.memory_for_jobs(),
                   static_cast<std::uint64_t>(schedule.concurrency.memory), jobs.call()),
      own_meter_(jobs.call(), activity, total_ * value_size_),
      meter_(jobs.monitor().progress() != nullptr ? *jobs.monitor().progress() : own_meter_),
      workspaces_(static_cast<std::size_t>(schedule.concurrency.workers)) {
  reservation_.charge(static_cast<std::uint64_t>(schedule.concurrency.overhead));
  note_job(job, schedule, call());
  jobs.monitor().job_started(static_cast<std::uint64_t>(schedule.concurrency.memory));
}

Executor::~Executor() {
  jobs_.monitor().job_ended(static_cast<std::uint64_t>(schedule_.concurrency.memory),
                            reservation_.peak());
}

void Executor::run(const Pass& pass) { RunningPass(*this, pass).run(); }

void Executor::skip(std::int64_t volume) { count(volume, /*skipped=*/true); }

void Executor::count(std::int64_t volume, bool skipped) {
  if (volume == 0) return;
  // Objects that are merged again would count twice.
  const std::int64_t left = total_ - std::min(done_.fetch_add(volume), total_);
  const std::uint64_t bytes = std::min(volume, left) * value_size_;
  if (skipped) {
    meter_.skip(bytes);
  } else {
    meter_.advance(bytes);
  }
}

std::uint64_t Executor::memory_held() {
  return jobs_.monitor().held(static_cast<std::uint64_t>(schedule_.concurrency.memory),
                              reservation_.held());
}

void Executor::tick() {
  call().check();
  if (tick_) tick_();
  meter_.report_if_due([this] { return memory_held(); });
}

void Executor::report_end() {
  if (&meter_ == &own_meter_) {
    meter_.report_end(memory_held());
  } else {
    // The shared meter's owner makes the final report. Count what is left of this job.
    skip(total_);
  }
}

}  // namespace headrace
