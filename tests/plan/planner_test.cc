#include "plan/planner.h"

#include <gmock/gmock.h>

#include "engine/write.h"
#include "format/new_array.h"
#include "plan/occupancy.h"
#include "support/arrays.h"

namespace headrace {
namespace {

using Method = Schedule::Method;

class PlannerTest : public testing::Test {
 protected:
  Job job(const Shape& shape, const Layout& from, const Layout& to, std::size_t grain = 0) {
    const Metadata source = new_metadata({shape, kUint16, from}, Format::zarr3, call_);
    const Metadata target = new_metadata({shape, kUint16, to}, Format::zarr3, call_);
    ArrayDesc desc = ArrayRegion(store_, source).desc();
    if (grain > 0) desc.codec.grain = grain;
    return write_job(desc, {ArrayRegion(store_, target), true, Occupancy()});
  }

  static Schedule plan(const Job& job, std::uint64_t memory, int threads = 2,
                       std::uint64_t scratch = 1000 * kGiB) {
    const PlanResult planned = plan_job(job, {memory, threads, 512}, [&] { return scratch; });
    EXPECT_TRUE(planned.schedule);
    const Schedule schedule = planned.schedule.value_or(Schedule());
    EXPECT_LE(schedule.concurrency.memory, memory);
    return schedule;
  }

  static double rereading(const Job& job, const Schedule& schedule) {
    return schedule.bytes_decoded / static_cast<double>(job.count.product() * 2);
  }

  const Layout cubes_ = {
      .chunks = Shape{64, 64, 64}, .shards = Shape{512, 512, 512}, .codec = "blosc-lz4:5"};
  const Layout wide_ = {.chunks = Shape{1, 5192, 2947}, .codec = "zstd:1"};
  Call call_;
  SimulatedStore store_;
};

TEST_F(PlannerTest, CutsBloscPlanesIntoBandsOfWholeBlocks) {
  const Job planes =
      job({512, 2048, 2048}, {.chunks = Shape{1, 1024, 1024}, .codec = "blosc-lz4:5"}, cubes_,
          256 * kKiB);
  const Schedule schedule = plan(planes, 100 * kMiB);
  EXPECT_EQ(schedule.method, Method::tiles);
  EXPECT_EQ(schedule.tile.to_shape(), (Shape{64, 128, 1024}));
  EXPECT_EQ(rereading(planes, schedule), 1);
  EXPECT_EQ(schedule.concurrency.slots, 2);
}

TEST_F(PlannerTest, SpillsOneSlabOfPlanesThatCannotBeCut) {
  const Job wide = job({1402, 5192, 2947}, wide_, cubes_);
  const Schedule schedule = plan(wide, 240 * kMiB);
  EXPECT_EQ(schedule.method, Method::spill);
  EXPECT_NEAR(static_cast<double>(schedule.scratch), 64.0 * 5192 * 2947 * 2, 1000);
  EXPECT_EQ(rereading(wide, schedule), 1);
  EXPECT_EQ(plan(wide, 4 * kGiB).method, Method::tiles);
}

TEST_F(PlannerTest, CountsAShardIndexForEachThreadThatReadsAhead) {
  const Layout large_index = {
      .chunks = Shape{1, 512, 1024}, .shards = Shape{1, 512 << 18, 1024}, .codec = "zstd:1"};
  const Job spills = job({4096, 512, 1024}, large_index, {.chunks = Shape{4096, 16, 16}});
  const Schedule roomy = plan(spills, 3 * kGiB);
  EXPECT_EQ(roomy.method, Method::spill);
  const Concurrency& counts = roomy.concurrency;
  EXPECT_GT(counts.read_ahead_threads, 0);
  EXPECT_GE(counts.overhead,
            (counts.read_ahead_threads + counts.cached) * spills.source.index_size);
  // Here they would only evict the few indexes that the workers can keep.
  EXPECT_EQ(plan(spills, 128 * kMiB).concurrency.read_ahead_threads, 0);
}

TEST_F(PlannerTest, DecodesAgainRatherThanOverfillTheScratchDisk) {
  const Job wide = job({256, 5192, 2947}, wide_, cubes_);
  EXPECT_LE(plan(wide, 240 * kMiB, 2, kGiB).scratch, kGiB);
  EXPECT_EQ(plan(wide, 240 * kMiB, 2, 0).method, Method::tiles);
}

TEST_F(PlannerTest, TakesNoMoreForAnArrayAThousandTimesLarger) {
  const Layout planes = {.chunks = Shape{1, 1024, 1024}, .codec = "blosc-lz4:5"};
  const double small =
      plan(job({8192, 8192, 8192}, planes, cubes_, 256 * kKiB), 4 * kGiB).concurrency.memory;
  EXPECT_EQ(
      plan(job({81920, 81920, 81920}, planes, cubes_, 256 * kKiB), 4 * kGiB).concurrency.memory,
      small);
  EXPECT_LT(small, 100 * kMiB);
}

TEST_F(PlannerTest, FitsEveryLimitFromItsMinimumUpAndNoneBelow) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const Shape shape = random_shape(rng, static_cast<int>(rng.between(1, 4)), 100'000'000);
    Layout from = random_layout(rng, shape);
    Layout to = random_layout(rng, random_shape(rng, static_cast<int>(shape.size()), 1'000'000));
    Job tried = job(shape, from, to);
    tried.source.remote = rng.one_in(3);
    tried.target.remote = rng.one_in(3);
    const auto threads = rng.pick({1, 2, 32});
    const auto within = [&](double memory) {
      return plan_job(tried, {static_cast<std::uint64_t>(memory), threads, 512},
                      [] { return kGiB; });
    };
    const double minimum = within(0).minimum;
    EXPECT_FALSE(within(minimum - 1).schedule);
    for (const double factor : {1.0, 1.5, 10.0})
      plan(tried, static_cast<std::uint64_t>(minimum * factor) + 1, threads);
  }
}

TEST(Occupancy, IsExactWhileItHasRoomAndNeverMissesAnObjectAfterThat) {
  for (const std::size_t capacity : {4, 1024}) {
    Rng rng(capacity);
    const Dims extents(Shape{30, 7, 50});
    Occupancy occupancy(extents, capacity);
    std::vector<Dims> stored;
    for (int i = 0; i < 40; ++i)
      occupancy.add(stored.emplace_back(unravel(rng.between(0, 3000), extents)));
    occupancy.seal();
    EXPECT_LE(occupancy.memory(), capacity * 8);
    for (int i = 0; i < 500; ++i) {
      Box box = {unravel(rng.between(0, extents.product() - 1), extents), {}};
      box.hi = each_axis(3, [&](int axis) { return rng.between(box.lo[axis] + 1, extents[axis]); });
      const bool any = std::ranges::any_of(stored, [&](const Dims& at) {
        Box cell = {at, each_axis(3, [&](int axis) { return at[axis] + 1; })};
        cell.clip(box);
        return !cell.empty();
      });
      ASSERT_TRUE(capacity == 4 ? occupancy.may_have_any(box) >= any
                                : occupancy.may_have_any(box) == any);
    }
  }
}

}  // namespace
}  // namespace headrace
