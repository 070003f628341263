#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <vector>

#include "runtime/call.h"
#include "runtime/thread_pool.h"
#include "runtime/wait.h"

namespace headrace {

// The one worker loop: up to so many threads of a pool, which run an owner's steps until there is
// none. The owner decides what a step is and which comes next. The executor schedules tiles, the
// stream frames, the loader samples, and parallel_for() numbers.
//
// Invariants:
// - One mutex, from lock(), guards the group and the owner's scheduling state. Every method but
//   lock() needs it.
// - A worker never waits for a step. One that finds none returns its thread to the pool, so an idle
//   group holds no thread and no pool can fill up with waiting workers. Whoever makes a step
//   available must therefore call wake_worker().
// - Groups share a pool fairly: when other tasks are queued, a worker goes to the back of the queue
//   after its step.
// - The first error halts the group: no step or task starts after it. The owner throws it only once
//   the group is idle, since until then other threads still use the owner's state.
class WorkerGroup {
 public:
  // Runs one step and returns true, or returns false if none can run now. It is called with the
  // lock held, and releases it with a ScopedUnlock while it works. `worker` is below `max_workers`
  // and differs among the steps that run at once, so it can index per-worker buffers. The most
  // recently used number is reused first, so few of those buffers are ever touched.
  using RunStep = std::function<bool(Lock& lock, int worker)>;

  struct Options {
    ThreadPool& pool;
    int max_workers = 1;
    // Whether an error also stops the call, which ends the steps that are running.
    bool error_stops_call = true;
  };

  WorkerGroup(const Options& options, Call& call, RunStep run_step);
  WorkerGroup(const WorkerGroup&) = delete;
  WorkerGroup& operator=(const WorkerGroup&) = delete;
  // Halts, and waits until it is idle. Declare it after all that its steps use.
  ~WorkerGroup();

  Lock lock() { return Lock(mutex_); }
  // Notified when the group halts or becomes idle. The owner may notify it of its own changes.
  std::condition_variable& changed() { return changed_; }

  // Starts one more worker, unless all are running. A step that calls this before it releases the
  // lock brings up as many workers as there are steps.
  void wake_worker();
  // Starts one more worker, or returns false if the system has no more threads. Unlike
  // wake_worker(), that is no error, for an owner that can run the steps itself.
  bool try_start_worker();
  // Runs steps on this thread, as one of the workers, until there is none.
  void work_on_this_thread(Lock& lock);
  // Runs `task` on another pool, beside the workers and without the lock. The group is not idle
  // until the task has ended and what it captured has been destroyed.
  void start_task(ThreadPool& pool, std::function<void()> task);
  // As start_task(), for a read on the I/O pool. While one is in flight, the call's stats count
  // idle workers as waiting for storage.
  void start_prefetch(std::function<void()> fetch);

  // Waits until the group is idle, and then throws its error. `poll` runs now and then meanwhile,
  // and what it throws counts as an error of the group.
  void join(Lock& lock, FunctionRef<void()> poll);
  // Starts nothing more, and waits until the group is idle. Errors from now on are ignored.
  void halt_and_wait(Lock& lock);

  // For a catch block: keeps the exception as the group's error, and halts.
  void fail();
  // The same without halting, for an owner that lets some of its work finish.
  void record_error();

  bool idle() const { return workers_ == 0 && tasks_ == 0; }
  bool halted() const { return halted_; }
  const std::exception_ptr& error() const { return error_; }
  // Returns the error, if there is one, and forgets it.
  std::exception_ptr take_error();

 private:
  void start_worker();
  void run_worker(Lock& lock, bool on_pool);
  void submit_task(ThreadPool& pool, std::function<void()> task, bool is_prefetch);
  void count_stalled_time();

  const Options options_;
  Call& call_;
  const RunStep run_step_;

  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  int workers_ = 0;  // Running or queued.
  int tasks_ = 0;
  int prefetches_ = 0;  // Among the tasks.
  int numbers_used_ = 0;
  std::vector<int> free_numbers_;
  Clock::time_point stall_counted_until_;
  bool halted_ = false;
  std::exception_ptr error_;
  bool error_is_interrupt_ = false;
};

}  // namespace headrace
