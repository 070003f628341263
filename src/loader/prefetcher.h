#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "loader/batch_scheduler.h"
#include "runtime/worker_group.h"

namespace headrace::loading {

// Runs an epoch on the shared pools, ahead of its caller and between its calls. As under an
// Executor, a worker that finds nothing to do returns to its pool, so a caller that pauses holds no
// thread. Thread-safe; it must be held by a shared_ptr, and stopped before the last one goes.
class Prefetcher : public std::enable_shared_from_this<Prefetcher> {
 public:
  // Plans within the limits of `caller`, waits until that memory is free, and starts.
  Prefetcher(EpochSpec spec, Call& caller);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  // As in Loader::Epoch. `tick` runs now and then while it waits.
  std::optional<Loader::Batch> next(Call& caller, FunctionRef<void()> tick);
  void stop();
  Stats stats();
  std::uint64_t held();

  // In a forked child its threads are gone and its locks may be held, so it must not be touched.
  bool inherited() const;

 private:
  std::shared_ptr<void> lend(std::size_t field, BatchMemoryPool::Pointer memory);
  void take_back(std::size_t field, BatchMemoryPool::Pointer memory);
  // These need the lock of workers_.
  bool run_step(Lock& lock, int worker);
  bool deliver(Lock& lock);
  bool run_read_step(Lock& lock, int worker);
  void start_prefetches();
  void shut_down(Lock& lock);

  const void* const process_;
  const EpochSpec spec_;
  Call call_;  // The workers'.
  CallLimits limits_;
  const PrefetchPlan plan_;

  // The lock of workers_ guards all below.
  std::optional<MemoryReservation> reservation_;  // This and the next are empty once it has ended.
  std::optional<BatchScheduler> scheduler_;
  std::vector<std::unique_ptr<Workspace>> workspaces_;  // One for each worker.
  std::deque<BatchScheduler::ReadStep> fetched_;
  int requests_ = 0;  // From the start of a fetch until its bytes are decoded.
  Stats stats_;       // Once it has ended.
  WorkerGroup workers_;
};

}  // namespace headrace::loading
