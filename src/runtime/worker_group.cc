#include "runtime/worker_group.h"

#include <utility>

#include "headrace/error.h"
#include "runtime/timing.h"

namespace headrace {
namespace {

bool current_exception_is_interrupt() {
  try {
    throw;
  } catch (const Error& error) {
    return error.kind() == ErrorKind::interrupted;
  } catch (...) {
    return false;
  }
}

}  // namespace

WorkerGroup::WorkerGroup(const Options& options, Call& call, RunStep run_step)
    : options_(options), call_(call), run_step_(std::move(run_step)) {
  // A worker that is leaving must not fail for want of memory.
  free_numbers_.reserve(static_cast<std::size_t>(options.max_workers));
}

WorkerGroup::~WorkerGroup() {
  Lock held = lock();
  halt_and_wait(held);
}

void WorkerGroup::wake_worker() {
  try {
    start_worker();
  } catch (...) {
    // The system has no more threads. Workers that are running take all the steps.
    if (workers_ == 0) fail();
  }
}

bool WorkerGroup::try_start_worker() {
  try {
    start_worker();
    return true;
  } catch (const Error&) {
    return false;
  }
}

void WorkerGroup::start_worker() {
  if (halted_ || workers_ == options_.max_workers) return;
  options_.pool.grow_to(static_cast<std::size_t>(options_.max_workers));
  options_.pool.submit([this] {
    Lock held = lock();
    run_worker(held, true);
  });
  count_stalled_time();
  ++workers_;
}

void WorkerGroup::work_on_this_thread(Lock& lock) {
  count_stalled_time();
  ++workers_;
  run_worker(lock, false);
}

void WorkerGroup::run_worker(Lock& lock, bool on_pool) {
  if (free_numbers_.empty()) free_numbers_.push_back(numbers_used_++);
  const int number = free_numbers_.back();
  free_numbers_.pop_back();

  bool yields = false;
  try {
    while (!halted_ && !yields && run_step_(lock, number)) {
      yields = on_pool && options_.pool.has_queued_tasks();
    }
  } catch (...) {
    fail();
  }

  free_numbers_.push_back(number);
  count_stalled_time();
  --workers_;
  if (yields) wake_worker();
  if (idle()) changed_.notify_all();
}

void WorkerGroup::start_task(ThreadPool& pool, std::function<void()> task) {
  submit_task(pool, std::move(task), false);
}

void WorkerGroup::start_prefetch(std::function<void()> fetch) {
  submit_task(io_pool(), std::move(fetch), true);
}

void WorkerGroup::submit_task(ThreadPool& pool, std::function<void()> task, bool is_prefetch) {
  if (halted_) return;
  try {
    pool.submit([this, task = std::move(task), is_prefetch]() mutable {
      try {
        task();
      } catch (...) {
        const Lock held = lock();
        fail();
      }
      // The pool destroys this closure after the owner may have gone, so the buffers that the task
      // holds must be returned to the owner's memory now.
      task = nullptr;
      const Lock held = lock();
      if (is_prefetch) {
        count_stalled_time();
        --prefetches_;
      }
      --tasks_;
      if (idle()) changed_.notify_all();
    });
  } catch (...) {
    return fail();
  }
  ++tasks_;
  if (is_prefetch && prefetches_++ == 0) stall_counted_until_ = Clock::now();
}

// Idle workers hold no thread, so they cannot time themselves. Call this before their number
// changes.
void WorkerGroup::count_stalled_time() {
  if (prefetches_ == 0) return;
  const Clock::time_point now = Clock::now();
  const Clock::duration elapsed = now - std::exchange(stall_counted_until_, now);
  call_.timing().add(Work::storage, (options_.max_workers - workers_) * elapsed);
}

void WorkerGroup::join(Lock& lock, FunctionRef<void()> poll) {
  const auto is_idle = [&] { return idle(); };
  try {
    wait_until(lock, changed_, [&] { return idle() || halted_; },
               {.poll = poll, .interval = call_.poll_interval()});
  } catch (...) {
    fail();
  }
  changed_.wait(lock, is_idle);
  if (error_) std::rethrow_exception(error_);
}

void WorkerGroup::halt_and_wait(Lock& lock) {
  halted_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return idle(); });
}

void WorkerGroup::fail() {
  record_error();
  halted_ = true;
  if (options_.error_stops_call) call_.stop();
  changed_.notify_all();
}

void WorkerGroup::record_error() {
  // An error stops the call, and another thread may report that stop before the error gets here.
  // So a true cause replaces an interrupt.
  const bool interrupt = current_exception_is_interrupt();
  const bool is_first = !error_ && !halted_;
  if (is_first || (error_is_interrupt_ && !interrupt)) {
    error_ = std::current_exception();
    error_is_interrupt_ = interrupt;
  }
}

std::exception_ptr WorkerGroup::take_error() {
  error_is_interrupt_ = false;
  return std::exchange(error_, nullptr);
}

}  // namespace headrace
