#include "headrace/array.h"

#include <atomic>
#include <thread>

#include "support/arrays.h"
#include "support/temporary_folder.h"
#include "support/throws.h"

namespace headrace {
namespace {

TEST(Array, AgreesWithTheModelThroughWritesReadsAndResizes) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const DataType type = random_type(rng);
    const auto rank = static_cast<int>(rng.between(0, 4));
    const Shape shape = random_shape(rng, rank, 2000);
    const auto fill = rng.bytes(type.size, rng.pick({0U, 3U}));
    const auto store = std::make_shared<SimulatedStore>(rng.one_in(3));
    Array array = create_in(store, {shape, type, random_layout(rng, shape), fill});
    const DenseArray model = write_random_parts(rng, array);
    const Selection part = random_selection(rng, shape, true);
    ASSERT_TRUE(read_all(array, part) == model.select(part));

    Shape smaller = shape;
    for (std::int64_t& extent : smaller) extent = rng.between(0, extent);
    array.resize(smaller);
    array.resize(shape);
    DenseArray expected = DenseArray::filled(shape, type, fill);
    const Selection kept = box_at(Shape(shape.size()), smaller);
    expected.assign(kept, model.select(kept));
    ASSERT_TRUE(read_all(open_in(store)) == expected);
  }
}

TEST(Array, TakesAnotherArrayWhateverAxesTheSelectionDrops) {
  const DenseArray values = noise({6, 7});
  const Array source =
      store_in(std::make_shared<SimulatedStore>(), values, {.chunks = Shape{4, 4}});
  const Array target = create_in(std::make_shared<SimulatedStore>(), {{3, 20, 2, 9}, kUint16});
  const Selection where = {2, Slice{1, 18, 3}, 1, Slice{2, 9}};
  target.write(where, source);
  DenseArray expected = DenseArray::filled(target.shape(), kUint16);
  expected.assign(where, values);
  EXPECT_TRUE(read_all(target) == expected);
}

TEST(Array, LosesNothingWhenThreadsWriteIntoOneChunkOrShard) {
  const TemporaryFolder folder;
  const DenseArray values = noise({48, 8});
  for (const Layout& layout :
       {Layout{.chunks = Shape{48, 8}}, Layout{.chunks = Shape{5, 8}, .shards = Shape{50, 8}}}) {
    const ArraySpec spec = {
        .shape = values.shape, .type = kUint16, .layout = layout, .overwrite = true};
    for (const Array& array :
         {Array::create(folder / "a.zarr", spec), Array::create("memory://threads.zarr", spec),
          create_in(std::make_shared<SimulatedStore>(true), spec)}) {
      std::vector<std::jthread> threads;
      threads.reserve(4);
      for (std::int64_t first = 0; first < 4; ++first) {
        threads.emplace_back([&, first] {
          for (std::int64_t row = first; row < 48; row += 4) {
            array.write({row}, values.select({row}).view(), {{.sync = row % 8 == 0}});
          }
        });
      }
      threads.clear();
      EXPECT_TRUE(read_all(array) == values);
    }
  }
}

TEST(Array, KeepsWhatAnotherHandleAppendedBeyondTheEdgeThatItKnows) {
  const DenseArray values = noise({30});
  for (const Layout& layout :
       {Layout{.chunks = Shape{50}}, Layout{.chunks = Shape{10}, .shards = Shape{100}}}) {
    const auto store = std::make_shared<SimulatedStore>();
    const Array older = create_in(store, {{10}, kUint16, layout});
    Array newer = open_in(store);
    newer.resize({30});
    newer.write({Slice{10, 30}}, values.select({Slice{10, 30}}).view());
    older.write({}, values.select({Slice{0, 10}}).view());
    EXPECT_TRUE(read_all(newer) == values);
  }
}

TEST(Array, IsMendedByWritingAllOfADamagedObjectButNotPartOfIt) {
  const DenseArray values = noise({30});
  for (const Layout& layout :
       {Layout{.chunks = Shape{50}}, Layout{.chunks = Shape{10}, .shards = Shape{100}}}) {
    const auto store = std::make_shared<SimulatedStore>();
    const Array array = store_in(store, values, layout);
    store->put("c/0", std::vector<std::byte>(7));
    EXPECT_THAT([&] { array.write({3}, values.select({3}).view()); },
                FailsWith(ErrorKind::damaged, "c/0"));
    array.write({}, values.view());
    EXPECT_TRUE(read_all(array) == values);
  }
}

TEST(Array, IsUnchangedByAResizeThatIsRefused) {
  const auto store = std::make_shared<SimulatedStore>();
  Array array = store_in(store, noise({30}), {});
  EXPECT_THAT([&] { array.resize({10}, {{.memory = kMiB}}); },
              FailsWith(ErrorKind::memory, "resize"));
  EXPECT_EQ(open_in(store).shape(), Shape{30});
}

TEST(Array, IsRefusedWhereItsMetadataAloneWouldBreakTheLimit) {
  const std::string attributes = R"({"a": ")" + std::string(kMiB, 'x') + R"("})";
  Array::create("memory://wordy.zarr", {.shape = {1}, .attributes = attributes});
  EXPECT_THAT([] { Array::open("memory://wordy.zarr", Array::Mode::read, {{.memory = 8 * kMiB}}); },
              FailsWith(ErrorKind::memory, "zarr.json"));
}

class RemoteRead : public testing::Test {
 protected:
  Stats read(const Array& array, const Selection& selection, const DenseArray& values) {
    DenseArray out = DenseArray::filled(array.selected_shape(selection), kUint16);
    const Stats stats = array.read(selection, {out.bytes.data(), out.type, out.shape});
    EXPECT_TRUE(out == values.select(selection));
    return stats;
  }

  const std::shared_ptr<SimulatedStore> bucket_ = std::make_shared<SimulatedStore>(true);
};

// These objects have no dates, so a read that opens one also asks for the metadata.
TEST_F(RemoteRead, TakesOneRequestForEachSmallChunk) {
  const DenseArray values = noise({100, 100});
  EXPECT_EQ(read(store_in(bucket_, values, {.chunks = Shape{20, 20}}), {}, values).read_requests,
            25U + 1);
}

TEST_F(RemoteRead, TakesAShardsIndexOnceAndMergesNeighbouringChunks) {
  const DenseArray values = noise({100, 100});
  const Array array =
      store_in(bucket_, values, {.chunks = Shape{10, 10}, .shards = Shape{50, 100}});
  EXPECT_EQ(read(array, {Slice{10, 90}}, values).read_requests, 4U + 1);
}

TEST_F(RemoteRead, TakesAllOfASmallShardWithItsIndex) {
  const DenseArray values = noise({90, 100});
  const Array array =
      store_in(bucket_, values, {.chunks = Shape{10, 10}, .shards = Shape{50, 100}});
  EXPECT_EQ(read(array, {}, values).read_requests, 2U + 1);
}

TEST_F(RemoteRead, KeepsAShardsIndexForTheNextReadButNeverServesAStaleOne) {
  DenseArray values = DenseArray::filled({100}, kUint16);
  values.assign({Slice{0, 50}}, noise({50}));
  const Array array = store_in(bucket_, values, {.chunks = Shape{10}, .shards = Shape{100}});
  EXPECT_EQ(read(array, {3}, values).read_requests, 2U + 1);
  EXPECT_EQ(read(array, {33}, values).read_requests, 1U);
  // First a chunk that the kept index has as absent, then one that it has elsewhere.
  for (const std::int64_t index : {77, 33}) {
    values = noise({100}, kUint16, index);
    open_in(bucket_).write({}, values.view());
    read(array, {Slice{index, index + 2}}, values);
  }
}

TEST_F(RemoteRead, FetchesOnlyTheTableAndOneBlockForARowOfALargeChunk) {
  const DenseArray values = noise({2048, 1024});
  const Stats stats = read(
      store_in(bucket_, values, {.chunks = values.shape, .codec = "blosc-lz4", .checksum = false}),
      {1500}, values);
  EXPECT_EQ(stats.read_requests, 2U + 1);
  EXPECT_LT(stats.bytes_read, 260 * kKiB);
}

TEST_F(RemoteRead, HasManyRequestsInFlightWithOneThread) {
  const DenseArray values = noise({64, 16});
  const Array array = store_in(bucket_, values, {.chunks = Shape{1, 16}, .shards = Shape{1, 16}});
  // No read is answered until all have been made, or, if they never are, until a long time passes.
  std::mutex mutex;
  std::condition_variable arrived;
  int waiting = 0;
  bool together = true;
  bucket_->before_read = [&](const std::string& /*key*/) {
    std::unique_lock lock(mutex);
    ++waiting;
    arrived.notify_all();
    together =
        together && arrived.wait_for(lock, std::chrono::seconds(30), [&] { return waiting == 64; });
  };
  DenseArray out = values;
  array.read({}, {out.bytes.data(), out.type, out.shape}, {{.threads = 1}});
  EXPECT_TRUE(together);
}

TEST_F(RemoteRead, StartsAShardAgainThatIsReplacedAfterItsIndexWasRead) {
  const Layout layout = {.chunks = Shape{10}, .shards = Shape{100}};
  const Array array = store_in(bucket_, noise({100}), layout);
  const DenseArray newer = noise({100}, kUint16, 2);
  const auto other = std::make_shared<SimulatedStore>();
  store_in(other, newer, layout);
  std::atomic<bool> first = true;
  bucket_->before_read = [&](const std::string& key) {
    if (first.exchange(false)) bucket_->put(key, other->get(key));
  };
  EXPECT_EQ(read(array, {Slice{10, 100}}, newer).retries, 1U);
}

}  // namespace
}  // namespace headrace
