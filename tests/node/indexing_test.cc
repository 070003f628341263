#include "headrace/pick.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <thread>

#include "base/dims.h"
#include "support/arrays.h"
#include "support/temporary_folder.h"

namespace headrace {
namespace {

// Random picks, and for each value of their result, its number in the array.
struct RandomPicks {
  RandomPicks(Rng& rng, const Shape& array) : lists(array.size()) {
    const bool pointwise = rng.one_in(2);
    picks.pairing = pointwise ? Picks::Pairing::pointwise : Picks::Pairing::outer;
    const std::int64_t listed = rng.between(0, std::ssize(array) - 1);
    if (pointwise) shape.push_back(rng.between(1, 30));
    std::vector<int> result_axes;
    for (int axis = 0; axis < std::ssize(array); ++axis) {
      const std::int64_t extent = array[axis];
      const bool is_list = axis == listed || rng.one_in(2);
      if (is_list) {
        lists[axis].resize(pointwise ? shape[0] : rng.between(1, 6));
        for (std::int64_t& index : lists[axis]) index = rng.between(-extent, extent - 1);
        picks.axes.emplace_back(Indices(lists[axis]));
      } else {
        const Slice slice = {rng.between(0, extent - 1), extent, rng.between(1, 3)};
        for (auto at = *slice.start; at < extent; at += slice.step) lists[axis].push_back(at);
        picks.axes.emplace_back(slice);
      }
      result_axes.push_back(pointwise && is_list ? 0 : static_cast<int>(shape.size()));
      if (!pointwise || !is_list) shape.push_back(std::ssize(lists[axis]));
    }
    for (std::int64_t place = 0; place < Dims(shape).product(); ++place) {
      const Dims at = unravel(place, Dims(shape));
      std::int64_t number = 0;
      for (std::size_t axis = 0; axis < array.size(); ++axis) {
        const std::int64_t index = lists[axis][at[result_axes[axis]]];
        number = number * array[axis] + (index + array[axis]) % array[axis];
      }
      numbers.push_back(number);
    }
  }

  std::vector<Shape> lists;
  Picks picks;
  Shape shape;
  std::vector<std::int64_t> numbers;
};

TEST(Pick, AgreesWithTheModelInAnyLayout) {
  for (int seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const DataType type = random_type(rng);
    const Shape shape = random_shape(rng, static_cast<int>(rng.between(1, 4)), 2000);
    const auto store = std::make_shared<SimulatedStore>(rng.one_in(3));
    const Array array =
        create_in(store, {shape, type, random_layout(rng, shape), rng.bytes(type.size, 1)});
    DenseArray model = write_random_parts(rng, array);
    // A limit of its own keeps a call out of the cache.
    RunOptions run;
    if (rng.one_in(2)) run.memory = 256 * kMiB;

    const RandomPicks written(rng, shape);
    const DenseArray values = noise(written.shape, type, seed);
    store->take_commits();
    write_picked(array, written.picks, values.view(), run);
    for (const auto& [key, count] : store->take_commits()) ASSERT_EQ(count, 1) << key;
    for (std::size_t at = 0; at < written.numbers.size(); ++at) {
      std::memcpy(&model.bytes[written.numbers[at] * type.size], &values.bytes[at * type.size],
                  type.size);
    }

    const RandomPicks read(rng, shape);
    DenseArray out = DenseArray::filled(read.shape, type);
    read_picked(array, read.picks, {out.bytes.data(), type, out.shape}, run);
    for (std::size_t at = 0; at < read.numbers.size(); ++at) {
      ASSERT_EQ(std::memcmp(&out.bytes[at * type.size], &model.bytes[read.numbers[at] * type.size],
                            type.size),
                0);
    }
    ASSERT_TRUE(read_all(array) == model);
  }
}

TEST(Pick, MergesAgainIfAnotherWriterComesFirst) {
  const auto bucket = std::make_shared<SimulatedStore>(true);
  const Layout layout = {.chunks = Shape{10}, .shards = Shape{100}};
  const Array array = store_in(bucket, noise({100}), layout);
  DenseArray expected = noise({100}, kUint16, 2);
  const auto other = std::make_shared<SimulatedStore>();
  store_in(other, expected, layout);
  std::atomic<bool> first = true;
  bucket->before_commit = [&](const std::string& key) {
    if (first.exchange(false)) bucket->put(key, other->get(key));
  };
  const Shape indices = {5, 95};
  const DenseArray values = noise({2}, kUint16, 3);
  EXPECT_EQ(write_picked(array, {{Indices(indices)}}, values.view()).retries, 1U);
  expected.assign({Slice{5, 96, 90}}, values);
  EXPECT_TRUE(read_all(array) == expected);
}

TEST(Pick, RefusesWhatDoesNotFit) {
  const Array array = create_in(std::make_shared<SimulatedStore>(), {{4, 5}, kUint16});
  const Shape two = {0, 1};
  const Shape outside = {0, 5};
  DenseArray out = DenseArray::filled({2, 2}, kUint16);
  const auto kind_of = [&](const Picks& picks) -> std::optional<ErrorKind> {
    try {
      read_picked(array, picks, {out.bytes.data(), out.type, out.shape});
    } catch (const Error& error) {
      return error.kind();
    }
    return std::nullopt;
  };
  EXPECT_EQ(kind_of({{Indices(two), Indices(two)}}), std::nullopt);
  EXPECT_EQ(kind_of({{Indices(two)}}), ErrorKind::out_of_range);
  EXPECT_EQ(kind_of({{Indices(two), Indices(outside)}}), ErrorKind::out_of_range);
  EXPECT_EQ(kind_of({{Indices(two), Slice()}}), ErrorKind::invalid_argument);
  EXPECT_EQ(kind_of({{Slice{0, 2}, Slice{0, 2}}}), ErrorKind::invalid_argument);
  EXPECT_EQ(kind_of({{Indices(two), Indices(two).first(1)}, Picks::Pairing::pointwise}),
            ErrorKind::invalid_argument);
}

TEST(ChunkCache, NeverGivesAThreadLessThanWhatWasWrittenBeforeItsRead) {
  const TemporaryFolder folder;
  const ArraySpec spec = {{4}, kUint16, {.chunks = Shape{2}}};
  for (const Array& array : {Array::create(folder / "a.zarr", spec),
                             create_in(std::make_shared<SimulatedStore>(true), spec)}) {
    constexpr std::uint16_t kLast = 50;
    std::atomic<std::uint16_t> written = 0;
    const auto watch = [&] {
      for (std::uint16_t least = 0; least < kLast; std::this_thread::yield()) {
        least = written;
        std::array<std::uint16_t, 4> seen = {};
        array.read({}, {seen.data(), kUint16, {4}});
        ASSERT_GE(std::ranges::min(seen), least);
      }
    };
    const std::array<std::jthread, 2> readers = {std::jthread(watch), std::jthread(watch)};
    for (std::uint16_t value = 1; value <= kLast; ++value) {
      array.write({}, View{&value, kUint16, {4}, {0}}, {{.sync = false}});
      written = value;
    }
  }
}

}  // namespace
}  // namespace headrace
