#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "engine/dispatcher.h"
#include "engine/ration.h"

namespace headrace {

// Runs the passes of one job on the shared pools, holding the job's memory for as long as it lives.
// A worker that finds no step returns to its pool: none ever waits for memory or for another.
class Executor {
 public:
  // Waits until the schedule's memory is free. `activity` is what progress reports call the job.
  Executor(const Job& job, const Schedule& schedule, Ration& ration, std::string_view activity);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  const Schedule& schedule() const { return schedule_; }
  Ration& ration() const { return ration_; }
  Call& call() const { return ration_.call(); }
  Allowance& allowance() { return allowance_; }

  // The first error stops the call, and is thrown once no thread works for the pass any more.
  void run(const Pass& pass);
  // Runs on the calling thread now and then, until it is replaced.
  void on_tick(std::function<void()> tick) { tick_ = std::move(tick); }
  // Checks for a stop, runs that, and reports progress if it is time.
  void tick();

  // Counts values that needed no work.
  void skip(std::int64_t volume);
  // The last progress report.
  void report_end();

 private:
  void count(std::int64_t volume, bool skipped);
  std::uint64_t held();
  void drain(bool on_calling_thread);
  void fetch(Dispatcher::Step& step);
  // These need mutex_.
  void start_fetches();
  void add_worker();
  void fail_pass();
  void note_hunger();

  const Schedule& schedule_;
  Ration& ration_;

  const std::uint64_t value_size_;
  const std::int64_t total_;
  Allowance allowance_;
  const Call::Holding holding_;
  std::function<void()> tick_;
  Meter own_meter_;
  Meter& meter_;  // That, or the one that the call's jobs share.
  std::atomic<std::int64_t> done_ = 0;

  std::mutex mutex_;  // Guards all below.
  std::condition_variable idle_;
  std::vector<std::unique_ptr<Workspace>> workspaces_;  // Those that no worker has.
  const Pass* pass_ = nullptr;
  Dispatcher* dispatcher_ = nullptr;
  int workers_ = 0;
  int fetches_ = 0;
  Clock::time_point hunger_noted_;
  std::exception_ptr error_;
};

}  // namespace headrace
