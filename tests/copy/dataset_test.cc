#include <atomic>
#include <numeric>
#include <thread>

#include "copy/driver.h"
#include "copy/tasks.h"
#include "engine/journal/journal_record.h"
#include "format/new_array.h"
#include "format/node.h"
#include "kernel/halve.h"
#include "node/array_state.h"
#include "store/prefix_store.h"
#include "support/arrays.h"
#include "support/throws.h"

namespace headrace {
namespace {

// By the kernel, which has tests of its own, in one go.
DenseArray halved_whole(const DenseArray& fine, const Halving& halving) {
  const Dims shape(fine.shape);
  const auto size = static_cast<std::int64_t>(fine.type.size);
  DenseArray coarse = DenseArray::filled(halving.halved(shape).to_shape(), fine.type);
  halve({.planes = {coarse.bytes.data()}, .strides = c_strides(Dims(coarse.shape), size)},
        {.planes = {fine.bytes.data()}, .strides = c_strides(shape, size)}, shape, halving,
        fine.type);
  return coarse;
}

// A spec, and what each of its arrays must come to hold.
struct ExpectedDataset {
  void add(const std::string& path, std::variant<Array, View, Halving> source, DenseArray values,
           const Layout& layout) {
    const Call call;
    const Format format = choose_format(layout.format, "");
    const Metadata metadata = new_metadata(
        {.shape = values.shape, .type = values.type, .layout = layout, .attributes = R"({"a": 1})"},
        format, call);
    spec.arrays.push_back({path, std::move(source), {}, std::make_shared<Metadata>(metadata)});
    arrays.push_back(std::move(values));
  }

  void add_level(const std::string& path, const Halving& halving, const Layout& layout) {
    add(path, halving, halved_whole(arrays.back(), halving), layout);
  }

  Stats copy(const std::shared_ptr<Store>& store, const CopyOptions& options,
             const RunOptions& run) const {
    Call call(run);
    const Stats stats = copying::run(spec, "memory://unused", store, options, call);
    EXPECT_FALSE(call.stopped()) << "its caller has more to do";
    return stats;
  }

  // How many arrays can be opened. Each of those must be right.
  std::size_t count_whole(const std::shared_ptr<Store>& store) const {
    std::size_t whole = 0;
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      const std::shared_ptr<Store> below = store_below(store, spec.arrays[index].path);
      Call call;
      if (find_node(*below, call) == NodeKind::none) continue;
      EXPECT_TRUE(read_all(open_in(below)) == arrays[index]) << spec.arrays[index].path;
      ++whole;
    }
    return whole;
  }

  copying::CopySpec spec = {.source = "a model", .last_documents = {{"root", "last"}}};
  std::vector<DenseArray> arrays;
};

TEST(Dataset, PyramidsOfAnyLayoutMatchTheModelWholeOrInParts) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const int rank = static_cast<int>(rng.between(1, 4));
    const Shape shape = random_shape(rng, rank, 1500);
    const DataType type = DataType::parse(rng.pick({"u1", "u2", "i4", "i8"}));
    const Array source =
        create_in(std::make_shared<SimulatedStore>(rng.one_in(4)),
                  {.shape = shape, .type = type, .layout = random_layout(rng, shape)});
    ExpectedDataset expected;
    expected.add("0", source, write_random_parts(rng, source), random_layout(rng, shape));
    for (int level = 1, levels = static_cast<int>(rng.between(2, 4)); level < levels; ++level) {
      const Halving halving = {
          each_axis(rank, [&](int axis) { return axis >= rank - 3 && !rng.one_in(4) ? 2 : 1; }),
          rng.pick({Halving::Rule::mean, Halving::Rule::mode})};
      const Shape coarse = halving.halved(Dims(expected.arrays.back().shape)).to_shape();
      expected.add_level(std::to_string(level), halving, random_layout(rng, coarse));
    }

    const auto store = std::make_shared<SimulatedStore>(rng.one_in(4));
    const RunOptions run = {{.threads = rng.between(1, 3)}};
    const std::int64_t parts = rng.pick({0, 0, 1, 3, 7});
    if (parts == 0) expected.copy(store, {.verify = true}, run);
    for (std::int64_t index = parts; index-- > 0;) {
      ASSERT_EQ(expected.count_whole(store), 0);
      expected.copy(store, {.part = Part{index, parts}}, run);
    }
    ASSERT_EQ(expected.count_whole(store), expected.arrays.size());
    for (const auto& [key, commits] : store->take_commits()) {
      ASSERT_TRUE(commits == 1 || key.starts_with(".headrace")) << key;
    }
  }
}

// A pyramid, two small arrays and a side file, whose source and destination fail together.
struct FailingDataset {
  explicit FailingDataset(bool remote) : store(std::make_shared<SimulatedStore>(remote, faults)) {
    const auto stored = [&](const DenseArray& values) {
      return store_in(std::make_shared<SimulatedStore>(remote, faults), values,
                      {.chunks = Shape{6, 18}});
    };
    const Layout sharded = {.chunks = Shape{3, 4}, .shards = Shape{6, 8}};
    const DenseArray image = noise({11, 18});
    expected.add("image/0", stored(image), image, sharded);
    expected.add_level("image/1", {Dims(2, 2)}, sharded);
    expected.add_level("image/2", {Dims(2, 2)}, sharded);
    for (const char* name : {"a", "b"}) {
      const DenseArray small = noise({3, 3}, kUint16, name[0]);
      expected.add(name, stored(small), small, {.format = "zarr2"});
    }

    const auto files = std::make_shared<SimulatedStore>(remote, faults);
    files->put("notes.txt", image.bytes);
    expected.spec.source_store = files;
    expected.spec.files = {{"notes.txt", image.bytes.size()}};
  }

  void copy(std::int64_t parts, int threads) const {
    if (parts == 0) expected.copy(store, {}, {{.threads = threads}});
    for (std::int64_t index = 0; index < parts; ++index) copy({index, parts}, threads);
  }

  void copy(Part part, int threads) const {
    expected.copy(store, {.part = part}, {{.threads = threads}});
  }

  void expect_like(const FailingDataset& clean) const {
    EXPECT_EQ(expected.count_whole(store), expected.arrays.size());
    EXPECT_EQ(store->get("notes.txt"), expected.arrays[0].bytes);
    EXPECT_EQ(store->keys(), clean.store->keys());
  }

  bool has(std::string_view key) const { return std::ranges::count(store->keys(), key) > 0; }

  const std::shared_ptr<FaultInjector> faults = std::make_shared<FaultInjector>();
  const std::shared_ptr<SimulatedStore> store;
  ExpectedDataset expected;
};

using EveryDatasetFault = testing::TestWithParam<std::tuple<int, FaultInjector::Kind, bool>>;

TEST_P(EveryDatasetFault, LeavesNothingThatLooksWholeAndTheRerunMakesItRight) {
  const auto [parts, kind, remote] = GetParam();
  const FailingDataset clean(remote);
  clean.copy(parts, 2);
  for (std::int64_t operation = 0; !HasFailure(); ++operation) {
    SCOPED_TRACE(operation);
    Rng rng(operation);
    const FailingDataset scene(remote);
    scene.faults->inject(operation, kind);
    try {
      scene.copy(parts, 2);
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("injected"));
    }
    const bool triggered = scene.faults->triggered();
    scene.faults->disarm();
    if (kind == FaultInjector::Kind::crash) scene.store->lose_power(rng);

    const std::size_t whole = scene.expected.count_whole(scene.store);
    if (scene.has("root")) {
      ASSERT_EQ(whole, scene.expected.arrays.size());
    }
    if (parts > 0 || !scene.has("root") || scene.has(".headrace-create.json")) scene.copy(parts, 1);
    scene.expect_like(clean);
    if (triggered) continue;
    EXPECT_GT(operation, 60);
    break;
  }
}

INSTANTIATE_TEST_SUITE_P(Dataset, EveryDatasetFault,
                         testing::Combine(testing::Values(0, 2),
                                          testing::Values(FaultInjector::Kind::error,
                                                          FaultInjector::Kind::crash),
                                          testing::Bool()));

using DyingPart = testing::TestWithParam<bool>;

// Whatever a part has left when it dies, the job may end before that part runs again, if ever.
TEST_P(DyingPart, LeavesNothingInTheResult) {
  const bool can_list = GetParam();
  const FailingDataset clean(true);
  clean.copy(2, 1);
  int ended_without_it = 0;
  for (std::int64_t operation = 0; !HasFailure(); ++operation) {
    SCOPED_TRACE(operation);
    const FailingDataset scene(true);
    scene.store->can_list = can_list;
    scene.faults->inject(operation, FaultInjector::Kind::crash);
    try {
      scene.copy({0, 2}, 1);
      break;
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("injected"));
    }
    scene.faults->disarm();
    scene.copy({1, 2}, 1);
    ended_without_it += scene.has("root") ? 1 : 0;
    if (!scene.has("root")) scene.copy({0, 2}, 1);
    scene.expect_like(clean);
  }
  EXPECT_GT(ended_without_it, 0);
}

INSTANTIATE_TEST_SUITE_P(Dataset, DyingPart, testing::Bool());

struct Overtaking {
  const char* name;
  std::optional<Part> ended;
  Part slow;
  Part fast;  // All of it runs between two operations of the slow one.
};

using OvertakenPart = testing::TestWithParam<Overtaking>;

TEST_P(OvertakenPart, SucceedsAndLeavesNothingInTheResult) {
  const Overtaking& order = GetParam();
  const FailingDataset clean(true);
  clean.copy(2, 1);
  for (std::int64_t operation = 0; !HasFailure(); ++operation) {
    SCOPED_TRACE(operation);
    const FailingDataset scene(true);
    if (order.ended) scene.copy(*order.ended, 1);
    scene.faults->interleave(operation, [&] { EXPECT_NO_THROW(scene.copy(order.fast, 1)); });
    EXPECT_NO_THROW(scene.copy(order.slow, 1));
    if (!scene.faults->triggered()) {
      EXPECT_GT(operation, 4);
      break;
    }
    scene.expect_like(clean);
  }
}

INSTANTIATE_TEST_SUITE_P(Dataset, OvertakenPart,
                         testing::Values(Overtaking{"FirstByLast", {}, {0, 2}, {1, 2}},
                                         Overtaking{"RepeatedByLast", Part{0, 2}, {0, 2}, {1, 2}},
                                         Overtaking{"LastByRepeated", Part{0, 2}, {1, 2}, {0, 2}}),
                         [](const auto& one) { return one.param.name; });

TEST(Dataset, APartTakesOverFromADeadRunWhoseLastJournalArrivesLate) {
  const FailingDataset clean(true);
  clean.copy(2, 1);
  const FailingDataset scene(true);
  const std::string journal = ".headrace-create-0-of-2.json";
  bool arrived = false;
  scene.store->before_commit = [&](const std::string& key) {
    if (key != journal || std::exchange(arrived, true)) return;
    const std::string text = to_text(JournalRecord{.owner = "dead"});
    scene.store->put(key, {as_bytes(text).begin(), as_bytes(text).end()});
  };
  scene.copy(2, 1);
  EXPECT_TRUE(arrived);
  scene.expect_like(clean);
}

// Two parts that end together both make the last levels, until one notices the other.
TEST(Dataset, TheLastPartSucceedsThoughAnotherRewritesTheLevelThatItReads) {
  const FailingDataset clean(true);
  clean.copy(2, 1);
  for (const bool taken_over : {true, false}) {
    SCOPED_TRACE(taken_over);
    const FailingDataset scene(true);
    scene.copy({0, 2}, 1);
    // With a gap before its index, a shard takes a second request.
    constexpr int kIndexSize = 4 * 16 + 4;
    std::vector<std::byte> shard = scene.store->get("image/1/c/0/0");
    shard.insert(shard.end() - kIndexSize, kMiB, std::byte{0});
    scene.store->put("image/1/c/0/0", shard);
    std::atomic<bool> rewritten = false;
    scene.store->before_read = [&](const std::string& key) {
      if (!key.starts_with("image/1/c/") || rewritten.exchange(true)) return;
      if (taken_over) std::thread([&] { EXPECT_NO_THROW(scene.copy({0, 2}, 1)); }).join();
      scene.store->put(key, scene.store->get(key));
    };
    scene.copy({1, 2}, 1);
    ASSERT_TRUE(rewritten);
    scene.expect_like(clean);
  }
}

TEST(Dataset, SmallArraysShareTheirSyncs) {
  const DenseArray values = noise({4, 4});
  const Array source = store_in(std::make_shared<SimulatedStore>(), values, {});
  ExpectedDataset expected;
  for (int index = 0; index < 300; ++index) expected.add(std::to_string(index), source, values, {});
  const auto store = std::make_shared<SimulatedStore>();
  EXPECT_EQ(expected.copy(store, {}, {{.threads = 3, .sync = true}}).objects_written, 300);
  EXPECT_EQ(expected.count_whole(store), 300);
  EXPECT_LT(store->syncs(), 600);
}

TEST(Dataset, SharesCoverEveryValueOnceAndAreEven) {
  ExpectedDataset expected;
  const Shape shape = {1000, 777, 333};
  const Array source =
      create_in(std::make_shared<SimulatedStore>(),
                {.shape = shape, .type = kUint16, .layout = {.chunks = Shape{10, 7, 9}}});
  expected.spec.arrays = {{"", source, {}, std::make_shared<Metadata>(source.state().metadata)}};
  std::vector<std::int64_t> chunks;
  for (std::int64_t index = 0; index < 97; ++index) {
    std::int64_t volume = 0;
    for (const copying::Task& task : copying::source_tasks(expected.spec, {index, 97}).tasks)
      volume += task.box.volume();
    chunks.push_back(volume / 630);
  }
  EXPECT_EQ(std::accumulate(chunks.begin(), chunks.end(), std::int64_t{0}), 100 * 111 * 37);
  EXPECT_LE(std::ranges::max(chunks) - std::ranges::min(chunks), 1);
}

}  // namespace
}  // namespace headrace
