#include "runtime/budget.h"

#include <atomic>
#include <thread>

#include "runtime/buffer.h"
#include "runtime/spare_memory.h"
#include "support/throws.h"

namespace headrace {
namespace {

TEST(MemoryReservation, GrowsIntoWhatTheBudgetHasLeftAndNoFurther) {
  Budget budget;
  Call call;
  {
    MemoryReservation reservation(budget, 3 * kMiB, kMiB, call);
    const Buffer first(2 * kMiB, reservation);
    EXPECT_EQ(budget.available(3 * kMiB), kMiB);
    EXPECT_THAT([&] { Buffer(2 * kMiB, reservation); }, FailsWith(ErrorKind::memory, "2 MiB more"));
    EXPECT_EQ(reservation.held(), 2 * kMiB);
  }
  EXPECT_EQ(budget.available(3 * kMiB), 3 * kMiB);
}

TEST(Budget, NeverLetsJobsHoldMoreThanTheLimitBetweenThem) {
  Budget budget;
  std::atomic<int> held = 0;
  std::atomic<int> overdrawn = 0;
  std::vector<std::jthread> threads;
  for (int size = 1; size <= 6; ++size) {
    threads.emplace_back([&, size] {
      for (int i = 0; i < 200; ++i) {
        Call call;
        const MemoryReservation reservation(budget, 7, size, call);
        if (held.fetch_add(size) + size > 7) ++overdrawn;
        std::this_thread::yield();
        held -= size;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(overdrawn, 0);
  EXPECT_EQ(budget.available(7), 7U);
}

TEST(SpareMemory, ShrinksToAnEqualPartWhenAnotherHolderComes) {
  Budget& budget = shared_budget();
  Call call;
  MemoryReservation first(budget, 100 * kMiB, 20 * kMiB, call, "the first");
  SpareMemory spare(first, kGiB);
  EXPECT_EQ(budget.pinned(), (20 + 80 / 2) * kMiB);
  auto lease = spare.try_lease(30 * kMiB, 0);
  EXPECT_TRUE(lease);
  EXPECT_FALSE(spare.try_lease(11 * kMiB, 0));

  const Budget::HolderListener listener(budget, [&] {
    EXPECT_FALSE(spare.shrink_to_fair_share());
    lease.reset();
    EXPECT_TRUE(spare.shrink_to_fair_share());
  });
  const MemoryReservation second(budget, 100 * kMiB, 50 * kMiB, call, "the second");
  EXPECT_EQ(budget.pinned(), (20 + 50 + 30 / 3) * kMiB);
}

TEST(Budget, LetsAWaitingCallBeInterrupted) {
  Budget budget;
  Call holder;
  const MemoryReservation all(budget, 10, 9, holder);
  Call waiter(RunOptions{.interrupted = [] { return true; }});
  EXPECT_THAT([&] { budget.take(5, 10, waiter); }, FailsWith(ErrorKind::interrupted, ""));
  EXPECT_EQ(budget.available(10), 1U);
}

}  // namespace
}  // namespace headrace
