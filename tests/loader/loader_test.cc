#include "headrace/loader.h"

#include <gmock/gmock.h>

#include <atomic>
#include <deque>
#include <thread>

#include "loader/loader_case.h"
#include "support/arrays.h"
#include "support/throws.h"

namespace headrace {
namespace {

TEST(Loader, GivesEachSampleOnceInTheSameOrderOnAnyThreads) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const Shape shape = {rng.between(1, 9), rng.between(1, 6), rng.between(4, 20)};
    const LoaderCase data(shape, random_layout(rng, shape), rng.one_in(2), 2);
    LoaderOptions options = {.sample_ndim = 2,
                             .batch_size = rng.between(1, 9),
                             .shuffle = static_cast<Shuffle>(seed % 3)};
    if (rng.one_in(2)) options.patch = {rng.between(3, shape[2])};
    if (!options.patch.empty() && rng.one_in(2)) options.stride = {1};
    if (options.shuffle == Shuffle::window) options.window = rng.between(1, 30);
    const Loader loader = Loader::open(data.inputs, options);
    const Shape seen = data.drain(loader, loader.start(1, 0, on_threads(4)));
    EXPECT_TRUE(has_each_once(seen, loader.samples()));
    EXPECT_EQ(data.drain(loader, loader.start(1, 0, on_threads(1))), seen);
    Shape whole;
    data.check(loader, loader.read_all(0, on_threads(3)), whole);
    EXPECT_TRUE(has_each_once(whole, loader.samples()) && std::ranges::is_sorted(whole));
  }
}

TEST(Loader, StopsAtAnyPointWhileItsBatchesLiveOn) {
  for (const bool remote : {false, true}) {
    const LoaderCase data({30, 50}, {.chunks = Shape{4, 20}}, remote);
    const Loader loader = Loader::open(data.inputs, {.batch_size = 7, .shuffle = Shuffle::exact});
    for (std::int64_t taken = 0; taken <= loader.batches(); ++taken) {
      std::vector<Loader::Batch> batches;
      {
        const Loader::Epoch epoch = loader.start(0, 0, on_threads(4));
        while (std::ssize(batches) < taken) batches.push_back(epoch.next().value());
      }
      Shape seen = data.drain(loader, loader.start(0, taken, on_threads(4)));
      for (const Loader::Batch& batch : batches) data.check(loader, batch, seen);
      EXPECT_TRUE(has_each_once(seen, 90));
    }
  }
}

TEST(Loader, IsSharedAndStoppedAcrossThreads) {
  const LoaderCase data({60, 50}, {.chunks = Shape{4, 20}}, true);
  const Loader loader = Loader::open(data.inputs, {.batch_size = 3, .shuffle = Shuffle::window});
  for (const bool stops : {false, true}) {
    const Loader::Epoch epoch = loader.start(0, 0, on_threads(3));
    Shape other;
    std::thread second([&] { other = data.drain(loader, epoch); });
    if (stops) epoch.stop();
    Shape seen = data.drain(loader, epoch);
    second.join();
    EXPECT_TRUE(!stops || seen.empty());
    seen.insert(seen.end(), other.begin(), other.end());
    EXPECT_TRUE(stops || has_each_once(seen, 180));
  }
}

TEST(Loader, EndsWithTheStoresErrorWhereverItStrikes) {
  for (const bool remote : {false, true}) {
    const LoaderCase data({12, 50}, {.chunks = Shape{4, 25}, .shards = Shape{4, 50}}, remote, 2);
    const Loader loader = Loader::open(data.inputs, {.batch_size = 5, .shuffle = Shuffle::exact});
    for (int operation = 0; operation < 12; ++operation) {
      data.faults->inject(operation, FaultInjector::Kind::error);
      const Loader::Epoch epoch = loader.start(0, 0, on_threads(4));
      EXPECT_THAT([&] { data.drain(loader, epoch); }, FailsWith(ErrorKind::io, ""));
      EXPECT_FALSE(epoch.next());
    }
  }
}

TEST(Loader, LosesNothingToAnInterrupt) {
  const LoaderCase data({8, 50}, {.chunks = Shape{4, 50}, .shards = Shape{8, 50}}, true);
  std::atomic<bool> held = true;
  data.store->before_read = [&](const std::string& /*key*/) { held.wait(true); };
  const Loader loader = Loader::open(data.inputs, {.batch_size = 5});
  const Loader::Epoch epoch = loader.start(0);
  RunOptions impatient;
  impatient.interrupted = [] { return true; };
  EXPECT_THAT([&] { epoch.next(impatient); }, FailsWith(ErrorKind::interrupted, ""));
  held = false;
  held.notify_all();
  EXPECT_TRUE(has_each_once(data.drain(loader, epoch), 24));
}

TEST(Loader, FillsSuppliedMemoryInTheOrderGiven) {
  const LoaderCase data({30, 64}, {.chunks = Shape{4, 20}}, true);
  const Loader loader = Loader::open(data.inputs, {.batch_size = 7, .shuffle = Shuffle::exact});
  const Loader::Epoch epoch = loader.start(0, 0, on_threads(4), {}, /*supplied_memory=*/true);
  EXPECT_THAT([&] { epoch.next(); }, FailsWith(ErrorKind::invalid_argument, "supply"));
  struct alignas(64) Memory {
    std::array<std::byte, 4 * kKiB> bytes;
  };
  std::deque<Memory> memory;
  Shape seen;
  for (std::int64_t number = 0; number < loader.batches(); ++number) {
    for (std::vector<std::size_t> sizes; !(sizes = epoch.memory_wanted()).empty();) {
      ASSERT_LE(sizes[0], sizeof(Memory));
      epoch.supply({&memory.emplace_back()});
    }
    const Loader::Batch batch = epoch.next().value();
    EXPECT_EQ(batch.values[0].get(), &memory[number]);
    data.check(loader, batch, seen);
  }
  EXPECT_TRUE(has_each_once(seen, 90) && std::ssize(memory) == loader.batches());
}

}  // namespace
}  // namespace headrace
