#include "headrace/loader.h"

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "loader/field_queue.h"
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

// Whatever the plan, and in whatever order the work ends.
TEST(FieldQueue, NeverStallsOrGivesOutASlotTwice) {
  using namespace loading;
  const Array array =
      Array::create("memory://field-queue",
                    {.shape = {9, 7, 2}, .layout = {.chunks = Shape{4, 3, 2}}, .overwrite = true});
  for (int seed = 0; seed < 200; ++seed) {
    Rng rng(seed);
    Call call;
    LoaderOptions options = {.sample_ndim = 2, .shuffle = static_cast<Shuffle>(seed % 3)};
    if (options.shuffle == Shuffle::window) options.window = rng.between(1, 40);
    const StoreCatalog catalog({std::vector{array}}, options, call);
    const SampleOrder order(catalog, options.shuffle, seed, loading::RankShare::whole(63, 1));
    FieldPlan plan = {.slots = rng.between(1, 30), .slot_size = 8, .lookahead = rng.between(0, 70)};
    plan.fits_whole_groups = rng.one_in(2);
    plan.early_slots = rng.between(0, plan.slots - 1);
    Budget budget;
    MemoryReservation reservation(budget, kMiB, kMiB, call);
    SampleOrder::Cursor cursor(order, 0, call);
    FieldQueue queue(catalog.fields()[0], plan, cursor, 0, 63, reservation);
    Shape expected(63);
    for (std::int64_t& sample : expected) sample = cursor.next();

    Shape found(63, -1);
    std::vector<std::vector<SampleSlot>> loads;
    for (std::int64_t open = 0, done = 0, turns = 0; done < 63; ++turns) {
      ASSERT_LT(turns, 10'000) << "seed " << seed;
      if (done == open)
        queue.open_until(open = std::min<std::int64_t>(open + rng.between(1, 9), 63));
      if (auto slots = rng.one_in(2) ? queue.next_read() : std::vector<SampleSlot>();
          !slots.empty()) {
        for (const SampleSlot& slot : slots) store(slot.data, slot.sample);
        loads.insert(loads.begin() + rng.between(0, std::ssize(loads)), std::move(slots));
      } else if (!loads.empty() && rng.one_in(2)) {
        queue.finish_read(loads.back());
        loads.pop_back();
      } else {
        slots = queue.next_delivery(rng.between(1, 4));
        for (const SampleSlot& slot : slots) found[slot.position] = load<std::int64_t>(slot.data);
        queue.finish_delivery(slots);
        done += std::ssize(slots);
      }
    }
    ASSERT_EQ(found, expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace headrace
