#include "kernel/values.h"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <cmath>

#include "support/rng.h"

namespace headrace {
namespace {

// A box in memory with any order of axes, gaps, reversals, planes and byte order.
class Laid {
 public:
  Laid(Rng& rng, const Dims& shape, const DataType& type) : type_(type) {
    const int rank = shape.rank();
    const bool plain = rng.one_in(2);
    const Dims order =
        plain ? c_order(rank)
              : slowest_first(each_axis(rank, [&](int) { return rng.between(0, 99); }));
    const Dims padded = each_axis(rank, [&](int axis) { return shape[axis] + rng.between(0, 1); });
    values.split = type.size > 1 && rng.one_in(2);
    values.swapped = rng.one_in(3);
    const std::int64_t gap = plain ? 1 : rng.between(1, 2);
    values.strides =
        dense_strides(padded, order, gap * static_cast<std::int64_t>(values.split ? 1 : type.size));
    const auto count = static_cast<std::size_t>(padded.product() * gap);
    bytes = rng.bytes(count * type.size);
    for (std::size_t k = 0; k < type.size; ++k) values.planes[k] = bytes.data() + k * count;
    if (plain || !rng.one_in(3)) return;
    values.offset = (shape[0] - 1) * values.strides[0];
    values.strides[0] = -values.strides[0];
  }

  // Byte k, in the machine's order, of the value at `point`.
  std::size_t index(const Dims& point, std::size_t k) const {
    const std::size_t part = type_.kind == DataType::Kind::complex ? type_.size / 2 : type_.size;
    if (values.swapped) k = k / part * part + (part - 1 - k % part);
    const std::byte* const base = values.split ? values.planes[k] : values.planes[0] + k;
    return static_cast<std::size_t>(base - bytes.data() + values.offset +
                                    dot(point, values.strides));
  }

  Values as_source() const {
    Values source = {.split = values.split,
                     .swapped = values.swapped,
                     .offset = values.offset,
                     .strides = values.strides};
    std::ranges::copy(values.planes, source.planes.begin());
    return source;
  }

  std::vector<std::byte> bytes;
  MutableValues values = {};

 private:
  DataType type_;
};

TEST(CopyValues, MovesExactlyTheBoxWithEveryInstructionSet) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int seed = 0; seed < 250; ++seed) {
      Rng rng(seed);
      const DataType& type = DataType::parse(rng.pick({"u1", "u2", "f4", "i8", "c8", "c16"}));
      const auto rank = static_cast<int>(rng.between(1, 3));
      const std::int64_t max_rows = rank == 2 ? 60 : 4;
      const Dims shape = each_axis(
          rank, [&](int axis) { return rng.between(1, axis + 1 == rank ? 80 : max_rows); });
      Laid from(rng, shape, type);
      if (rng.one_in(8)) from.values.strides[rank - 1] = 0;
      const Laid to(rng, shape, type);
      std::vector<std::byte> expected = to.bytes;
      for (std::int64_t i = 0; i < shape.product(); ++i) {
        const Dims point = unravel(i, shape);
        for (std::size_t k = 0; k < type.size; ++k)
          expected[to.index(point, k)] = from.bytes[from.index(point, k)];
      }
      copy_values(to.values, from.as_source(), shape, type);
      ASSERT_TRUE(to.bytes == expected) << hwy::TargetName(target) << ", seed " << seed;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Repeats, NoticesOneOddByteAnywhere) {
  EXPECT_TRUE(repeats(as_bytes("ababab"), as_bytes("ab")));
  for (const char* other : {"xbabab", "abaxab", "ababax", "bababa"}) {
    EXPECT_FALSE(repeats(as_bytes(other), as_bytes("ab"))) << other;
  }
}

TEST(FirstDifference, TakesAllNaNsAsEqualButNotBothZeros) {
  const std::array a = {1.0F, std::nanf("1"), 0.0F};
  const std::array b = {1.0F, -std::nanf("2"), -0.0F};
  const auto difference = [&](const char* type) {
    return first_difference(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)),
                            DataType::parse(type));
  };
  EXPECT_EQ(difference("f4"), 2U);
  EXPECT_EQ(difference("i4"), 1U);
}

}  // namespace
}  // namespace headrace
