#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>

#include "ops/load/conveyor.h"

namespace headrace::loading {

// Runs an errand on the shared pools, ahead of its caller and between its calls. As under an
// Executor, a worker that finds nothing to do returns to its pool, so a caller that pauses holds no
// thread. Thread-safe; it must be held by a shared_ptr, and stopped before the last one goes.
class Feed : public std::enable_shared_from_this<Feed> {
 public:
  // Plans within the limits of `caller`, waits until that memory is free, and starts.
  Feed(Errand errand, Call& caller);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;

  // As in Loader::Epoch. `tick` runs now and then while it waits.
  std::optional<Loader::Batch> next(Call& caller, FunctionRef<void()> tick);
  void stop();
  Stats stats();
  std::uint64_t held();

  // In a forked child its threads are gone and its locks may be held, so it must not be touched.
  bool inherited() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void drain();
  void fetch(Conveyor::Step& step);
  std::shared_ptr<void> lend(std::size_t field, BatchShelf::Pointer memory);
  void take_back(std::size_t field, BatchShelf::Pointer memory);
  // These need mutex_.
  bool deliver(Lock& lock);
  bool read(Lock& lock, Workspace& workspace);
  void start_fetches();
  void note_hunger();
  void add_worker();
  void note_failure();
  void end(Lock& lock);

  const void* const process_;
  const Errand errand_;
  Call call_;  // The workers'.
  Ration ration_;
  const FeedPlan plan_;

  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  std::optional<Allowance> allowance_;  // This and the next are empty once it has ended.
  std::optional<Conveyor> conveyor_;
  std::vector<std::unique_ptr<Workspace>> workspaces_;  // Those that no worker has.
  std::deque<Conveyor::Step> fetched_;
  int workers_ = 0;
  int fetches_ = 0;
  int requests_ = 0;  // From the start of a fetch until its bytes are decoded.
  Clock::time_point hunger_noted_ = Clock::now();
  bool halted_ = false;
  std::exception_ptr error_;
  bool only_interrupted_ = false;
  Stats stats_;  // Once it has ended.
};

}  // namespace headrace::loading
