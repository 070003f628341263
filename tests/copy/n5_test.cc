#include "support/arrays.h"
#include "support/throws.h"

namespace headrace {
namespace {

using testing::ElementsAre;

Layout random_n5_layout(Rng& rng, const Shape& shape) {
  return {.format = "n5",
          .chunks = random_layout(rng, shape).chunks,
          .codec = rng.pick({"none", "gzip:1", "blosc-lz4:5", "zstd:1", "lz4"})};
}

Array two_blocks(const std::shared_ptr<Store>& store) {
  const DenseArray values = {
      {1, 3}, kUint16, {std::byte{1}, {}, std::byte{2}, {}, std::byte{3}, {}}};
  return store_in(store, values, {.format = "n5", .chunks = Shape{2, 2}, .codec = "none"});
}

std::vector<int> numbers_at(SimulatedStore& store, const std::string& key) {
  std::vector<int> numbers;
  for (const std::byte byte : store.get(key)) numbers.push_back(std::to_integer<int>(byte));
  return numbers;
}

TEST(N5, AgreesWithTheModelAsSourceAndAsDestination) {
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const DataType type = DataType::parse(rng.pick({"u1", "i2", "f4", "u8"}));
    const Shape shape = random_shape(rng, static_cast<int>(rng.between(1, 4)), 2000);
    const Array source = create_in(std::make_shared<SimulatedStore>(rng.one_in(3)),
                                   {shape, type, random_n5_layout(rng, shape)});
    const DenseArray all = write_random_parts(rng, source);
    CopyOptions options = {.select = random_selection(rng, shape, true), .verify = true};
    const DenseArray model = all.select(options.select);
    ASSERT_TRUE(read_all(source, options.select) == model);

    if (!model.shape.empty()) options.layout.format = "n5";
    if (!model.shape.empty() && rng.one_in(2)) options.layout = random_n5_layout(rng, model.shape);
    if (rng.one_in(3)) options.layout = random_layout(rng, model.shape);
    const auto store = std::make_shared<SimulatedStore>(rng.one_in(3));
    copy_to(*store, source, options);
    ASSERT_TRUE(read_all(open_in(store)) == model);
  }
}

TEST(N5, CutsEdgeBlocksAndReversesTheAxes) {
  const auto store = std::make_shared<SimulatedStore>(false);
  two_blocks(store);
  EXPECT_THAT(numbers_at(*store, "0/0"),
              ElementsAre(0, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0, 1, 0, 1, 0, 2));
  EXPECT_THAT(numbers_at(*store, "1/0"), ElementsAre(0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 1, 0, 3));
}

TEST(N5, KeepsWhatAnotherHandleWroteBeyondTheEdgeThatItKnows) {
  const auto store = std::make_shared<SimulatedStore>(false);
  const Array stale = two_blocks(store);
  Array grown = stale;
  grown.resize({2, 4});
  EXPECT_TRUE(read_all(grown, {1}) == DenseArray::filled({4}, kUint16));
  DenseArray model = noise({2, 4});
  grown.write({}, model.view());
  const DenseArray row = noise({1, 3}, kUint16, 2);
  stale.write({}, row.view());
  model.assign(box_at({0, 0}, {1, 3}), row);
  EXPECT_TRUE(read_all(grown) == model);
}

TEST(N5, SpillsCutBlocks) {
  const DenseArray values = noise({40, 300, 700});
  const Array source = store_in(std::make_shared<SimulatedStore>(false), values,
                                {.format = "n5", .chunks = Shape{1, 512, 512}, .codec = "gzip:1"});
  const auto store = std::make_shared<SimulatedStore>(false);
  const CopyOptions options = {.layout = {.chunks = Shape{40, 16, 16}, .codec = "none"}};
  const RunOptions run = {{.memory = plan_to(*store, source, options).minimum_memory + kMiB}};
  EXPECT_GT(copy_to(*store, source, options, run).bytes_spilled, 0U);
  EXPECT_TRUE(read_all(open_in(store)) == values);
}

TEST(N5, NamesADamagedBlock) {
  const auto store = std::make_shared<SimulatedStore>(false);
  const Array array = two_blocks(store);
  const std::vector<std::byte> valid = store->get("1/0");
  const auto expect_fault = [&](std::size_t size, std::size_t at, int value, const char* cause) {
    std::vector<std::byte> bytes = valid;
    bytes[at] = static_cast<std::byte>(value);
    bytes.resize(size);
    store->put("1/0", bytes);
    EXPECT_THAT([&] { read_all(array); },
                FailsWith(ErrorKind::damaged, std::string("1/0: ") + cause));
  };
  expect_fault(0, 0, 0, "is empty");
  expect_fault(9, 0, 0, "ends within its N5 header");
  expect_fault(13, 0, 0, "has 1 byte, but");
  expect_fault(14, 3, 3, "is no block of an array with 2 axes");
  expect_fault(14, 7, 3, "its header gives the extents");
  expect_fault(14, 7, 0, "its header gives the extents");
}

}  // namespace
}  // namespace headrace
