#include "headrace/copy.h"

#include "support/arrays.h"
#include "support/throws.h"

namespace headrace {
namespace {

using testing::_;
using testing::Each;
using testing::ElementsAre;
using testing::Pair;

auto simulated(bool remote = false) { return std::make_shared<SimulatedStore>(remote); }

RunOptions within(std::uint64_t memory, int threads = 2) {
  return {{.memory = memory, .threads = threads}};
}

TEST(Copy, AgreesWithTheModelWithinItsPlanAndWritesEachObjectOnce) {
  std::map<std::string, int> methods;
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const DataType type = random_type(rng);
    const auto rank = static_cast<int>(rng.between(0, 4));
    const Shape shape = random_shape(
        rng, rank, rng.one_in(25) ? 1000000 / static_cast<std::int64_t>(type.size) : 2000);
    const auto source_store = simulated(rng.one_in(4));
    const Layout layout = random_layout(rng, shape);
    const Array source =
        create_in(source_store, {shape, type, layout, rng.bytes(type.size, rng.pick({0U, 3U}))});
    const DenseArray all = write_random_parts(rng, source);
    source_store->can_list = !rng.one_in(4);

    CopyOptions options = {
        .select = rng.one_in(2) ? Selection() : random_selection(rng, shape, true),
        .verify = rng.one_in(4)};
    DenseArray model = all.select(options.select);
    const auto store = simulated(rng.one_in(4));
    if (rng.one_in(2)) {
      const bool aligned = model.shape.size() == shape.size() && rng.one_in(2);
      Shape larger;
      options.at.emplace();
      for (const std::int64_t extent : model.shape) {
        options.at->push_back(rng.between(0, 2) *
                              (aligned ? source.chunks()[larger.size()] : rng.between(0, 3)));
        larger.push_back(options.at->back() + extent + rng.between(0, 3));
      }
      DenseArray old = write_random_parts(
          rng, create_in(store, {larger, type, aligned ? layout : random_layout(rng, larger)}));
      old.assign(box_at(*options.at, model.shape), model);
      model = old;
      store->take_commits();
    } else if (!rng.one_in(3)) {
      options.layout = random_layout(rng, model.shape);
    }

    const CopySource from = rng.one_in(5) ? CopySource(all.view()) : source;
    const std::uint64_t minimum = plan_to(*store, from, options).minimum_memory;
    const RunOptions run =
        within(minimum + rng.pick<std::uint64_t>({0, kMiB, 100 * kMiB}), rng.pick({1, 2, 8}));
    const Plan planned = plan_to(*store, from, options, run);
    const Stats stats = copy_to(*store, from, options, run);
    ++methods[planned.method];

    ASSERT_TRUE(read_all(open_in(store)) == model);
    ASSERT_THAT(store->take_commits(), Each(Pair(_, 1)));
    ASSERT_THAT(store->keys(), Each(testing::Not(testing::HasSubstr("headrace"))));
    ASSERT_LE(stats.peak_memory, planned.memory);
    ASSERT_LE(planned.memory, run.memory);
  }
  EXPECT_GT(methods["pass through"], 30);
  EXPECT_GT(methods["tiles"], 200);
}

TEST(Copy, WritesEachShardOnceAtAnUnalignedOffset) {
  const Layout layout = {.chunks = Shape{100}, .shards = Shape{1000}};
  const Array source = store_in(simulated(), noise({2000}), layout);
  const auto store = simulated();
  create_in(store, {{1'000'000'000}, kUint16, layout});
  store->take_commits();
  copy_to(*store, source, {.at = Shape{10'555}});
  EXPECT_THAT(store->take_commits(),
              ElementsAre(Pair("c/10", 1), Pair("c/11", 1), Pair("c/12", 1)));
}

TEST(Copy, PassesChunksThroughWithoutDecodingButNotADamagedOne) {
  const auto source_store = simulated();
  const Array source =
      store_in(source_store, noise({100, 90}), {.format = "zarr2", .chunks = Shape{32, 32}});
  const CopyOptions options = {.layout = {.shards = Shape{64, 64}}};
  const Stats stats = copy_to(*simulated(), source, options);
  EXPECT_EQ(stats.chunks_passed_through, 12U);
  EXPECT_EQ(stats.bytes_decoded, 0U);

  auto bytes = source_store->get("1.2");
  bytes.pop_back();
  source_store->put("1.2", bytes);
  EXPECT_THAT([&] { copy_to(*simulated(), source, options); },
              FailsWith(ErrorKind::damaged, "/1.2: has"));
}

TEST(Copy, LeavesNoUnselectedValueHiddenBeyondTheEdge) {
  const DenseArray values = noise({100});
  const auto store = simulated();
  copy_to(*store, store_in(simulated(), values, {.chunks = Shape{32}}), {.select = {Slice{0, 40}}});
  Array copied = open_in(store);
  copied.resize({100});
  DenseArray expected = DenseArray::filled({100}, kUint16);
  expected.assign({Slice{0, 40}}, values.select({Slice{0, 40}}));
  EXPECT_TRUE(read_all(copied) == expected);
}

TEST(Copy, DecodesEachBloscBlockOnceInTilesFarSmallerThanTheChunksThatTheyCross) {
  const DenseArray values = noise({16, 1024, 512});
  const Array source =
      store_in(simulated(), values,
               {.chunks = Shape{1, 1024, 512}, .codec = "blosc-lz4:5", .checksum = false});
  const auto store = simulated();
  const CopyOptions options = {
      .layout = {.chunks = Shape{16, 64, 64}, .shards = Shape{16, 512, 512}}};
  const std::uint64_t memory = plan_to(*store, source, options).minimum_memory + 5 * kMiB;
  const Stats stats = copy_to(*store, source, options, within(memory, 1));
  EXPECT_EQ(stats.bytes_decoded, values.bytes.size());
  EXPECT_EQ(stats.bytes_spilled, 0U);
  EXPECT_TRUE(read_all(open_in(store)) == values);
}

TEST(Copy, SpillsOneSlabAtATimeAndDecodesOnceWhereChunksCannotBeCut) {
  const DenseArray values = noise({32, 512, 512});
  const Array source =
      store_in(simulated(), values, {.chunks = Shape{1, 512, 512}, .codec = "zstd:1"});
  const auto store = simulated();
  const CopyOptions options = {
      .layout = {.chunks = Shape{16, 64, 64}, .shards = Shape{32, 256, 256}}};
  const RunOptions run = within(plan_to(*store, source, options).minimum_memory + kMiB);
  EXPECT_EQ(plan_to(*store, source, options, run).method, "spill");
  const Stats stats = copy_to(*store, source, options, run);
  EXPECT_EQ(stats.bytes_decoded, values.bytes.size());
  EXPECT_EQ(stats.bytes_spilled, values.bytes.size());
  EXPECT_TRUE(read_all(open_in(store)) == values);
}

TEST(Copy, CostsWhatIsStoredNotWhatIsDeclared) {
  const Array source =
      create_in(simulated(), {{1 << 25, 1 << 25}, kUint16, {.chunks = Shape{64, 64}}});
  const DenseArray patch = noise({10, 10});
  const Selection where = box_at({20'000'010, 7'000'010}, patch.shape);
  source.write(where, patch.view());
  const auto store = simulated();
  const Stats stats =
      copy_to(*store, source,
              {.layout = {.chunks = Shape{50, 50}, .shards = Shape{500, 500}}, .verify = true});
  EXPECT_EQ(stats.objects_written, 1U);
  EXPECT_LT(stats.read_requests, 20U);
  EXPECT_TRUE(read_all(open_in(store), where) == patch);
}

TEST(Copy, ErasesWhatASparseSourceIsCopiedOver) {
  const Layout layout = {.chunks = Shape{2}};
  const auto store = simulated();
  store_in(store, noise({400}), layout);
  copy_to(*store, create_in(simulated(), {{396}, kUint16, layout}), {.at = Shape{2}});
  EXPECT_THAT(store->keys(), ElementsAre("c/0", "c/199", "zarr.json"));
}

TEST(Copy, KeepsFewObjectsOpenAndSyncsThousandsInAFewBatches) {
  const DenseArray values = noise({64, 2048});
  const auto store = simulated();
  const Stats stats =
      copy_to(*store, values.view(),
              {.layout = {.chunks = Shape{2, 8}, .shards = Shape{4, 8}, .codec = "none"}});
  EXPECT_EQ(stats.objects_written, 4096U);
  EXPECT_LT(store->syncs(), 400);
  EXPECT_LT(store->max_open_drafts(), 10);
}

TEST(Copy, RefusesBeforeWritingAnything) {
  const Array source = store_in(simulated(), noise({64, 64}), {.chunks = Shape{8, 8}});
  const auto store = simulated();
  const auto copying = [&](const CopyOptions& options, const RunOptions& run = {}) {
    return [&, options, run] { copy_to(*store, source, options, run); };
  };
  EXPECT_THAT(copying({.layout = {.shards = Shape{12, 16}}}),
              FailsWith(ErrorKind::invalid_argument, "not a multiple"));
  EXPECT_THAT(copying({.layout = {.chunks = Shape{8}}}),
              FailsWith(ErrorKind::invalid_argument, "have 1 axis, but the shape (64, 64) has 2"));
  EXPECT_THAT(copying({.layout = {.codec = "zstd:99"}}),
              FailsWith(ErrorKind::invalid_argument, "level"));
  EXPECT_THAT(copying({.select = {64}}), FailsWith(ErrorKind::out_of_range, "index 64"));
  EXPECT_THAT(copying({.at = Shape{0, 0}}), FailsWith(ErrorKind::not_found, "no array"));
  EXPECT_THAT(copying({}, within(kMiB)), FailsWith(ErrorKind::memory, "needs at least"));
  EXPECT_THAT(store->keys(), testing::IsEmpty());
}

TEST(Copy, DoesNotPublishAnArrayThatFailsItsVerification) {
  const DenseArray values = noise({64});
  const Array source = store_in(simulated(), values, {.chunks = Shape{16}, .codec = "none"});
  const auto store = simulated();
  store->before_commit = [&](const std::string& key) {
    if (key == "c/3") store->put("c/1", store->get("c/0"));
  };
  const CopyOptions options = {.verify = true};
  EXPECT_THAT([&] { copy_to(*store, source, options, within(kGiB, 1)); },
              FailsWith(ErrorKind::damaged, "c/1: differs"));
  EXPECT_THAT([&] { open_in(store); }, FailsWith(ErrorKind::unfinished, "0 of 4"));
  store->before_commit = {};
  copy_to(*store, source, options);
  EXPECT_TRUE(read_all(open_in(store)) == values);
}

}  // namespace
}  // namespace headrace
