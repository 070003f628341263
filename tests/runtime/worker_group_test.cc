#include "runtime/worker_group.h"

#include <atomic>
#include <cstdlib>
#include <future>
#include <latch>
#include <set>

#include "base/fail.h"
#include "runtime/background_task.h"
#include "runtime/parallel_for.h"
#include "support/throws.h"

#ifdef __GLIBC__
#include <pthread.h>
#endif

namespace headrace {
namespace {

const auto kNoPoll = [] {};

TEST(ThreadPool, GivesAQueuedTaskTheThreadThatItGrowsBy) {
  // Its threads outlive the test.
  static auto& pool = *new ThreadPool(1);
  const auto inner = std::make_shared<std::promise<void>>();
  const std::shared_future<void> inner_ran = inner->get_future().share();
  pool.submit([inner_ran] { inner_ran.wait(); });
  pool.submit([inner] { inner->set_value(); });
  pool.grow_to(2);
  EXPECT_EQ(inner_ran.wait_for(std::chrono::minutes(1)), std::future_status::ready);
}

TEST(WaitUntil, HoldsTheLockWhenAnInterruptEndsIt) {
  RunOptions run;
  run.interrupted = [] { return true; };
  Call call(run);
  std::mutex mutex;
  std::condition_variable changed;
  Lock lock(mutex);
  EXPECT_THAT([&] { wait_until(lock, changed, [] { return false; }, call); },
              FailsWith(ErrorKind::interrupted, ""));
  EXPECT_TRUE(lock.owns_lock());
}

TEST(WaitUntil, PollsWithoutTheLockAndGivesUpAtTheDeadline) {
  std::mutex mutex;
  std::condition_variable changed;
  Lock lock(mutex);
  int polls = 0;
  const auto poll = [&] {
    EXPECT_FALSE(lock.owns_lock());
    ++polls;
  };
  const auto interval = std::chrono::microseconds(1);
  EXPECT_TRUE(wait_until(lock, changed, [&] { return polls == 3; }, {poll, interval}));
  EXPECT_FALSE(wait_until(lock, changed, [] { return false; }, {poll, interval, Clock::now()}));
  EXPECT_EQ(polls, 3);
}

TEST(WorkerGroup, BringsUpAllItsWorkersWithDifferentNumbersAndNoMore) {
  constexpr int kWorkers = 5;
  Call call;
  std::latch all_running(kWorkers);
  int started = 0;
  std::set<int> busy;
  std::set<int> ever;
  WorkerGroup group({.pool = job_pool(), .max_workers = kWorkers}, call,
                    [&](Lock& lock, int worker) {
                      if (started == 200) return false;
                      const bool among_first = started++ < kWorkers;
                      EXPECT_TRUE(busy.insert(worker).second);
                      ever.insert(worker);
                      group.wake_worker();
                      {
                        const ScopedUnlock unlocked(lock);
                        if (among_first) all_running.arrive_and_wait();
                      }
                      busy.erase(worker);
                      return true;
                    });
  Lock lock = group.lock();
  group.wake_worker();
  group.join(lock, kNoPoll);
  EXPECT_EQ(started, 200);
  EXPECT_THAT(ever, testing::ElementsAre(0, 1, 2, 3, 4));
}

TEST(WorkerGroup, LetsAnotherGroupHaveItsTurnOnAFullPool) {
  // Its thread outlives the test, as those of the process's pools do.
  static ThreadPool& pool = *new ThreadPool(1);
  Call call;
  std::atomic<bool> other_ran = false;
  WorkerGroup endless({.pool = pool}, call, [&](Lock& lock, int /*worker*/) {
    const ScopedUnlock unlocked(lock);
    return !other_ran;
  });
  WorkerGroup other({.pool = pool}, call,
                    [&](Lock& /*lock*/, int /*worker*/) { return !other_ran.exchange(true); });
  for (WorkerGroup* group : {&endless, &other}) {
    const Lock lock = group->lock();
    group->wake_worker();
  }
  Lock lock = endless.lock();
  endless.join(lock, kNoPoll);
  EXPECT_TRUE(other_ran);
}

TEST(WorkerGroup, ThrowsTheCauseOfAStopAndNotTheInterruptThatCameFirst) {
  Call call;
  WorkerGroup group({.pool = job_pool(), .max_workers = 0}, call, nullptr);
  Lock lock = group.lock();
  group.start_task(job_pool(), [&] {
    Lock own = group.lock();
    group.changed().wait(own, [&] { return group.halted(); });
    fail(ErrorKind::io, "the disk is full");
  });
  group.start_task(job_pool(), [] { fail(ErrorKind::interrupted, "interrupted"); });
  EXPECT_THAT([&] { group.join(lock, kNoPoll); }, FailsWith(ErrorKind::io, "the disk is full"));
  EXPECT_TRUE(call.stopped());
}

TEST(WorkerGroup, DestroysWhatATaskCapturedBeforeItIsIdle) {
  Call call;
  const auto buffer = std::make_shared<int>();
  for (int round = 0; round < 200; ++round) {
    WorkerGroup group({.pool = job_pool(), .max_workers = 0}, call, nullptr);
    Lock lock = group.lock();
    group.start_prefetch([held = buffer] {});
    group.join(lock, kNoPoll);
    ASSERT_EQ(buffer.use_count(), 1);
  }
}

#ifdef __GLIBC__
TEST(ParallelFor, RunsOnTheCallingThreadWhenNoOtherCanBeStarted) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto count_tasks_on_this_thread = [] {
    // No thread can have a stack of this size.
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::size_t{1} << 60);
    pthread_setattr_default_np(&attributes);
    Call call;
    std::atomic<int> tasks = 0;
    parallel_for(7, 4, call, [&](std::size_t /*index*/) { tasks += call.on_calling_thread(); });
    std::_Exit(tasks);
  };
  EXPECT_EXIT(count_tasks_on_this_thread(), testing::ExitedWithCode(7), "");
}
#endif

TEST(BackgroundTask, IsStoppedOnlyIfItIsAbandoned) {
  Call call;
  EXPECT_TRUE(BackgroundTask(job_pool(), call, [] { fail(ErrorKind::io, "lost"); }).wait(call));
  EXPECT_FALSE(call.stopped());
  {
    const BackgroundTask endless(job_pool(), call, [&] { call.sleep(std::chrono::hours(1)); });
  }
  EXPECT_TRUE(call.stopped());
}

}  // namespace
}  // namespace headrace
