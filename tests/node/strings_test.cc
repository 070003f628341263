#include "support/arrays.h"
#include "support/throws.h"

namespace headrace {
namespace {

// As a DenseArray, views are values like any other. These point into a table that lasts.
class Words {
 public:
  explicit Words(std::size_t longest) {
    for (std::size_t i = 0; i < 50; ++i) table_.emplace_back(i * longest / 49, 'a' + i % 26);
  }

  const std::string& pick(Rng& rng) const { return table_[rng.between(0, 49)]; }

  DenseArray some(Rng& rng, const Shape& shape) const {
    DenseArray views = DenseArray::filled(shape, DataType::parse("string"));
    for (std::size_t at = 0; at < views.bytes.size(); at += views.type.size) {
      store(&views.bytes[at], std::string_view(pick(rng)));
    }
    return views;
  }

 private:
  std::vector<std::string> table_;
};

std::vector<std::string> strings_of(const DenseArray& views) {
  std::vector<std::string> strings;
  for (std::size_t at = 0; at < views.bytes.size(); at += views.type.size) {
    strings.emplace_back(load<std::string_view>(&views.bytes[at]));
  }
  return strings;
}

std::vector<std::string> read_strings(const Array& array, const Selection& selection = {}) {
  DenseArray views = DenseArray::filled(array.selected_shape(selection), array.type());
  std::pmr::monotonic_buffer_resource characters;
  array.read(selection, {.data = views.bytes.data(),
                         .type = views.type,
                         .shape = views.shape,
                         .characters = &characters});
  return strings_of(views);
}

Layout random_string_layout(Rng& rng, const Shape& shape) {
  Layout layout = random_layout(rng, shape);
  layout.codec = rng.pick({"none", "gzip:1", "blosc-lz4:5", "zstd:1"});
  return layout;
}

TEST(Strings, AgreeWithTheModelThroughWritesAndCopies) {
  const Words words(60);
  for (int seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const Shape shape = random_shape(rng, static_cast<int>(rng.between(0, 3)), 500);
    const std::string_view fill = words.pick(rng);
    const Bytes view = std::as_bytes(std::span(&fill, 1));
    DenseArray model =
        DenseArray::filled(shape, DataType::parse("string"), {view.begin(), view.end()});
    const Array source = create_in(std::make_shared<SimulatedStore>(rng.one_in(3)),
                                   {shape,
                                    model.type,
                                    random_string_layout(rng, shape),
                                    {as_bytes(fill).begin(), as_bytes(fill).end()}});
    for (std::int64_t left = rng.between(0, 3); left > 0; --left) {
      const Selection part = random_selection(rng, shape, true);
      const DenseArray values = words.some(rng, source.selected_shape(part));
      source.write(part, values.view());
      model.assign(part, values);
    }
    CopyOptions options = {.verify = true};
    if (rng.one_in(2)) options.select = random_selection(rng, shape, true);
    model = model.select(options.select);
    ASSERT_EQ(read_strings(source, options.select), strings_of(model));

    if (rng.one_in(2)) options.layout = random_string_layout(rng, model.shape);
    const auto store = std::make_shared<SimulatedStore>(rng.one_in(3));
    copy_to(*store, source, options);
    ASSERT_EQ(read_strings(open_in(store)), strings_of(model));
  }
}

TEST(Strings, AreCopiedUnderALimitFarBelowTheirSize) {
  Rng rng(1);
  const Words words(8000);
  const DenseArray values = words.some(rng, {100, 100});
  const Array source = store_in(std::make_shared<SimulatedStore>(false), values,
                                {.chunks = Shape{1, 100}, .codec = "zstd:1"});
  const auto store = std::make_shared<SimulatedStore>(false);
  const Stats stats = copy_to(*store, source, {.layout = {.chunks = Shape{100, 1}}},
                              {{.memory = 12 * kMiB, .threads = 2}});
  EXPECT_LE(stats.peak_memory, 12 * kMiB);
  EXPECT_TRUE(read_strings(open_in(store)) == strings_of(values));
}

TEST(Strings, ThatAreAllFillAreNotStored) {
  const auto store = std::make_shared<SimulatedStore>(false);
  const std::string text = "nono";
  const Array array =
      create_in(store, {{2}, DataType::parse("string"), {}, {std::byte{'n'}, std::byte{'o'}}});
  store->take_commits();
  const std::array views = {std::string_view(text).substr(0, 2), std::string_view(text).substr(2)};
  array.write({}, View{views.data(), array.type(), {2}});
  EXPECT_THAT(store->take_commits(), testing::IsEmpty());
  EXPECT_THAT(read_strings(array), testing::ElementsAre("no", "no"));
}

TEST(Strings, NeedMemoryForTheirCharacters) {
  const Array array =
      create_in(std::make_shared<SimulatedStore>(false), {{2}, DataType::parse("string")});
  EXPECT_THAT([&] { read_all(array); }, FailsWith(ErrorKind::invalid_argument, "characters"));
}

}  // namespace
}  // namespace headrace
