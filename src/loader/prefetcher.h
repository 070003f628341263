#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "loader/batch_scheduler.h"
#include "runtime/worker_group.h"

namespace headrace::loading {

// Runs one epoch on the shared thread pools, so that batches are filled while the caller is busy. A
// worker that finds nothing to do returns to its pool, so a caller that pauses holds no thread.
// Thread-safe. It must be owned by a shared_ptr, and stopped before the last owner releases it.
class Prefetcher : public std::enable_shared_from_this<Prefetcher> {
 public:
  // Plans within the limits of `caller`, waits until that memory is free, and starts.
  Prefetcher(EpochSpec spec, Call& caller);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  // As Loader::Epoch::next(). `tick` runs now and then while it waits.
  std::optional<Loader::Batch> next(Call& caller, FunctionRef<void()> tick);
  std::vector<std::size_t> memory_wanted();
  void supply(const std::vector<void*>& values);
  void stop();
  Stats stats();
  // The bytes of its reservation that are in use.
  std::uint64_t held();

  // True in a forked child. There its threads are gone and its locks may be held, so no other
  // method may be called.
  bool inherited() const;

 private:
  struct WorkerState {
    WorkerState(MemoryReservation& reservation, Call& call) : workspace(reservation, call) {}

    Workspace workspace;
    Buffer gathered;  // For SampleDelivery::run().
  };

  // Wraps a batch's memory for the caller. Releasing the result calls take_back().
  std::shared_ptr<void> lend(std::size_t field, BatchMemoryPool::Pointer memory);
  void take_back(std::size_t field, BatchMemoryPool::Pointer memory);
  // The methods from here on need the lock of workers_.
  bool run_step(Lock& lock, int worker);
  bool deliver(Lock& lock, int worker);
  // Takes the next step if a request is free. Decodes it if the disk cache has its chunks, and
  // otherwise starts its fetch.
  bool try_disk_cache(Lock& lock, int worker);
  bool run_read_step(Lock& lock, int worker);
  // The next step, which counts as a request from now on.
  std::optional<BatchScheduler::ReadStep> next_request();
  void start_prefetch(BatchScheduler::ReadStep step);
  void start_validations();
  WorkerState& state_of(int worker);
  // Stops the workers, waits for them, and frees the epoch's memory. It may be called again.
  void shut_down(Lock& lock);

  const void* const process_;
  const EpochSpec spec_;
  Call call_;  // For the background work.
  CallLimits limits_;
  const PrefetchPlan plan_;

  // The lock of workers_ guards all below.
  std::optional<MemoryReservation> reservation_;  // Empty after shut_down(), as is scheduler_.
  std::optional<BatchScheduler> scheduler_;
  std::vector<std::unique_ptr<WorkerState>> worker_states_;  // One for each worker.
  std::deque<BatchScheduler::ReadStep> fetched_;             // Steps that are ready to be decoded.
  int requests_ = 0;  // Each counts from the start of its fetch until its bytes are decoded.
  int validations_ = 0;
  Stats stats_;  // Set by shut_down().
  WorkerGroup workers_;
};

}  // namespace headrace::loading
