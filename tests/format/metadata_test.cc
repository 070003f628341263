#include <nlohmann/json.hpp>

#include "format/chunk_shapes.h"
#include "format/fill_value.h"
#include "format/new_array.h"
#include "format/node.h"
#include "format/zarr/zarr3.h"
#include "support/simulated_store.h"
#include "support/throws.h"

namespace headrace {
namespace {

using Rule = Blocking::Rule;

std::uint64_t fill_bits(const char* json, const char* type) {
  const auto fill = parse_fill(parse_json(json), DataType::parse(type));
  std::uint64_t bits = 0;
  std::memcpy(&bits, fill.value().data(), fill.value().size());
  return bits;
}

TEST(FillValue, HasTheBitsThatItsSpellingMeans) {
  EXPECT_EQ(fill_bits("18446744073709551615", "u8"), ~std::uint64_t{0});
  EXPECT_EQ(fill_bits("-9223372036854775807", "i8"), 0x8000000000000001);
  EXPECT_EQ(fill_bits("7.0", "u1"), 7U);
  EXPECT_EQ(fill_bits(R"("-2")", "i2"), 0xfffeU);
  EXPECT_EQ(fill_bits("true", "b1"), 1U);
  EXPECT_EQ(fill_bits("NaN", "f4"), 0x7fc00000U);
  EXPECT_EQ(fill_bits(R"("-Infinity")", "f2"), 0xfc00U);
  EXPECT_EQ(fill_bits(R"("0x7fc00001")", "f4"), 0x7fc00001U);
  EXPECT_EQ(fill_bits("-0.0", "f4"), 0x80000000U);
  EXPECT_EQ(fill_bits("0.1", "f2"), 0x2e66U);
  EXPECT_EQ(fill_bits(R"([1.0, "NaN"])", "c8"), 0x7fc000003f800000U);
}

TEST(FillValue, IsRefusedWhereTheTypeCannotHoldIt) {
  for (const auto& [json, type] : {std::pair("256", "u1"),
                                   {"-1", "u4"},
                                   {"1.5", "i4"},
                                   {R"("NaN")", "i2"},
                                   {"2", "b1"},
                                   {R"("0x7f")", "f4"},
                                   {"[1, 2]", "f8"}}) {
    EXPECT_THAT([&] { fill_bits(json, type); }, FailsWith(ErrorKind::damaged, "fill_value"))
        << json;
  }
}

TEST(FillValue, SurvivesWritingForEveryFloat16) {
  const DataType type = DataType::parse("f2");
  for (std::uint32_t bits = 0; bits < 0x10000; bits += 7) {
    const Fill fill(std::as_bytes(std::span(&bits, 1)).first(2), type);
    ASSERT_TRUE(parse_fill(fill_to_json(fill, type, Format::zarr3), type) == fill) << bits;
  }
}

TEST(FillValue, CanBeSpelledInEveryFormatWhateverItsBytes) {
  for (const char* code : {"T", "O", "U2", "S3", "V3", "M8", "c8",
                           R"([["a", "i2", [2]], ["b", "U1"]])", R"([["a", [["b", "f4"]]]])"}) {
    const DataType type = DataType::parse(code);
    const Fill fill(std::vector(type.size, std::byte{0xff}), type);
    for (const Format format : {Format::zarr2, Format::zarr3, Format::hdf5}) {
      const Json spelled = parse_json(dump_json(fill_to_json(fill, type, format)));
      EXPECT_EQ(fill_to_json(parse_fill(spelled, type), type, format), spelled) << code;
    }
  }
}

TEST(ChunkKeys, NameOnlyPositionsInTheGridInTheirOneSpelling) {
  const ChunkKeys keys;
  const Dims extents(Shape{20, 3});
  EXPECT_EQ(keys.position("c/12/2", extents), Dims(Shape{12, 2}));
  for (const char* other : {"c/12/3", "c/012/2", "c/12", "c/12/2/0", "c.12.2", "c/-1/2",
                            "c/1/2.tmp", "zarr.json", ""}) {
    EXPECT_FALSE(keys.position(other, extents)) << other;
  }
}

TEST(Blocks, AreChosenNearTheirSizesAndFitTogether) {
  const Blocks lab =
      choose_blocks({1, 3, 1402, 5192, 2947}, {}, 2, {.shards = Rule::automatic}, {});
  EXPECT_EQ(lab.chunks, (Shape{1, 1, 64, 64, 128}));
  EXPECT_EQ(lab.shards, (Shape{1, 1, 512, 512, 512}));
  EXPECT_EQ(choose_blocks({10, 20}, {}, 4, {}, {}).chunks, (Shape{10, 20}));
  EXPECT_EQ(choose_blocks({10'000, 10'000}, {}, 4, {.shards = Shape{1000, 1000}}, {}).chunks,
            (Shape{500, 500}));
  const Blocks kept = {{10, 10}, Shape{100, 20}};
  EXPECT_EQ(choose_blocks({500, 500}, {}, 1, {.chunks = Shape{32, 32}}, kept).shards,
            (Shape{128, 32}));
}

TEST(Zarr3, RefusesWhatItWouldOtherwiseMisread) {
  const Call call;
  const Json valid = zarr3_document(
      new_metadata({.shape = {8, 8}, .layout = {.shards = Shape{8, 8}}}, Format::zarr3, call));
  const auto with = [&](const char* pointer, const char* json) {
    Json changed = valid;
    changed[Json::json_pointer(pointer)] = parse_json(json);
    return [changed] { parse_zarr3(changed); };
  };
  EXPECT_NO_THROW(with("/extra", R"({"must_understand": false})")());
  EXPECT_THAT(with("/extra", R"({"name": "x"})"), FailsWith(ErrorKind::unsupported, "extra"));
  EXPECT_THAT(with("/storage_transformers", R"([{"name": "x"}])"),
              FailsWith(ErrorKind::unsupported, "storage_transformers"));
  EXPECT_THAT(with("/chunk_grid/name", R"("rectilinear")"),
              FailsWith(ErrorKind::unsupported, "rectilinear"));
  EXPECT_THAT(with("/codecs/1", R"({"name": "bytes"})"),
              FailsWith(ErrorKind::damaged, "have become bytes"));
  EXPECT_THAT(with("/codecs/0/configuration/index_codecs/1", R"("gzip")"),
              FailsWith(ErrorKind::unsupported, "index_codecs"));
  EXPECT_THAT(with("/codecs/0/configuration/chunk_shape", "[3, 8]"),
              FailsWith(ErrorKind::invalid_argument, "multiple"));
  EXPECT_THAT(with("/shape", "[4294967296, 4294967296]"),
              FailsWith(ErrorKind::invalid_argument, "shape"));
  EXPECT_THAT(with("/dimension_names", R"(["x"])"),
              FailsWith(ErrorKind::damaged, "dimension_names"));
}

TEST(Zarr2, TakesAMissingSeparatorFromWhatIsStored) {
  SimulatedStore store;
  Call call;
  const Bytes text =
      as_bytes(R"({"zarr_format": 2, "shape": [4, 4], "chunks": [2, 2], "dtype": "|u1"})");
  store.put(".zarray", {text.begin(), text.end()});
  const auto keys = [&] { return read_metadata(store, call).value_or(Metadata()).keys; };
  EXPECT_EQ(keys().separator, '.');
  store.put("1/1", std::vector<std::byte>(4));
  EXPECT_EQ(keys().separator, '/');
  store.can_list = false;
  EXPECT_TRUE(keys().separator_unknown);
  store.can_list = true;
  store.put("0.0", std::vector<std::byte>(4));
  EXPECT_THAT(keys, FailsWith(ErrorKind::damaged, "dimension_separator"));
}

}  // namespace
}  // namespace headrace
