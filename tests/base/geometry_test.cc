#include <gmock/gmock.h>

#include <set>

#include "base/dense_block.h"
#include "base/id_set.h"
#include "base/walk.h"
#include "support/rng.h"

namespace headrace {
namespace {

Dims random_dims(Rng& rng, int rank, std::int64_t least, std::int64_t most) {
  return each_axis(rank, [&](int /*axis*/) { return rng.between(least, most); });
}

std::vector<Dims> points_in(const Box& box) {
  std::vector<Dims> points;
  for (std::int64_t i = 0; i < box.volume(); ++i) {
    const Dims at = unravel(i, box.shape());
    points.push_back(each_axis(box.rank(), [&](int axis) { return box.lo[axis] + at[axis]; }));
  }
  return points;
}

TEST(Walk, YieldsEachValueOnceInCellsThatKeepToEveryLevel) {
  for (int seed = 0; seed < 300; ++seed) {
    Rng rng(seed);
    const auto rank = static_cast<int>(rng.between(1, 3));
    const Box box = Box::of(random_dims(rng, rank, 1, 7));
    const Window window = {random_dims(rng, rank, 0, 9), random_dims(rng, rank, 1, 4)};
    const Dims outer = random_dims(rng, rank, 1, 9);
    const Dims inner = random_dims(rng, rank, 1, 4);
    std::multiset<Shape> seen;
    std::set<Shape> cells;
    Walk walk(box, window, {outer, inner});
    for (Box cell; walk.next(cell);) {
      std::set<Shape> names;
      for (const Dims& point : points_in(cell)) {
        seen.insert(point.to_shape());
        Shape name;
        for (int axis = 0; axis < rank; ++axis) {
          const std::int64_t position = window.position(axis, point[axis]);
          name.insert(name.end(), {position / outer[axis], position % outer[axis] / inner[axis]});
        }
        names.insert(name);
      }
      ASSERT_EQ(names.size(), 1U) << seed;
      ASSERT_TRUE(cells.insert(*names.begin()).second) << seed;
    }
    ASSERT_EQ(std::ssize(seen), box.volume()) << seed;
    for (const Dims& point : points_in(box)) ASSERT_EQ(seen.count(point.to_shape()), 1U) << seed;
  }
}

TEST(Walk, FindsAFewWantedCellsAmongTrillionsInAFewQuestions) {
  const Box box = Box::of(Dims(Shape{1 << 24, 1 << 24}));
  const std::vector<Shape> wanted = {{5, 1 << 23}, {5, (1 << 24) - 1}, {9'000'001, 0}};
  int questions = 0;
  Walk walk(box, Window::at(Dims(2, 0)), {Dims(2, 2)}, [&](const Box& asked) {
    ++questions;
    return std::ranges::any_of(wanted, [&](const Shape& at) {
      return at[0] >= asked.lo[0] && at[0] < asked.hi[0] && at[1] >= asked.lo[1] &&
             at[1] < asked.hi[1];
    });
  });
  std::vector<Shape> found;
  for (Box cell; walk.next(cell);) found.push_back(cell.lo.to_shape());
  EXPECT_THAT(
      found, testing::ElementsAre(Shape{4, 1 << 23}, Shape{4, (1 << 24) - 2}, Shape{9'000'000, 0}));
  EXPECT_EQ(walk.take_skipped(), box.volume() - 12);
  EXPECT_LT(questions, 200);
}

TEST(DenseBlock, AgreesWithCountingOnRunsAndOnTheNextWantedPosition) {
  for (int seed = 0; seed < 300; ++seed) {
    Rng rng(seed);
    const auto rank = static_cast<int>(rng.between(1, 4));
    const Dims shape = random_dims(rng, rank, 1, 4);
    const Dims strides = dense_strides(shape, slowest_first(random_dims(rng, rank, 0, 99)));
    const DenseBlock block(shape, strides);
    const std::int64_t volume = shape.product();

    const std::int64_t first = rng.between(0, volume - 1);
    const std::int64_t last = rng.between(first + 1, volume);
    std::multiset<std::int64_t> run;
    block.for_each_box(first, last, [&](const Box& box) {
      for (const Dims& point : points_in(box)) run.insert(dot(point, strides));
    });
    ASSERT_EQ(std::ssize(run), last - first) << seed;
    for (std::int64_t i = first; i < last; ++i) ASSERT_EQ(run.count(i), 1U) << seed;

    Box box = Box::of(shape);
    box.lo = each_axis(rank, [&](int axis) { return rng.between(0, shape[axis] - 1); });
    box.hi = each_axis(rank, [&](int axis) { return rng.between(box.lo[axis] + 1, shape[axis]); });
    const Dims step = random_dims(rng, rank, 1, 2);
    std::set<std::int64_t> wanted = {volume};
    for (const Dims& point : points_in(box)) {
      const Dims off =
          each_axis(rank, [&](int axis) { return (point[axis] - box.lo[axis]) % step[axis]; });
      if (off == Dims(rank, 0)) wanted.insert(dot(point, strides));
    }
    for (std::int64_t from = 0; from <= volume; ++from) {
      ASSERT_EQ(block.next_within(box, step, from), *wanted.lower_bound(from)) << seed;
    }
  }
}

TEST(IdSet, HoldsWhatWasInsertedAndJoinsNeighbours) {
  Rng rng(1);
  IdSet set;
  std::set<std::int64_t> model;
  while (model.size() < 200) {
    const std::int64_t id = rng.between(0, 199);
    ASSERT_EQ(set.contains(id), model.contains(id));
    ASSERT_EQ(set.insert(id), model.insert(id).second);
  }
  EXPECT_EQ(set.size(), 200);
  EXPECT_EQ(set.runs(), (IdSet::Runs{{0, 200}}));
}

}  // namespace
}  // namespace headrace
