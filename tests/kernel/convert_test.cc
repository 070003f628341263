#include "kernel/convert.h"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <cmath>
#include <limits>

#include "kernel/convert_numbers.h"
#include "support/rng.h"

namespace headrace {
namespace {

double number_at(const std::vector<std::byte>& values, std::int64_t index, const DataType& type) {
  double result = 0;
  with_number_type(type, [&](auto number) {
    result = static_cast<double>(load<decltype(number)>(&values[index * type.size]));
  });
  return result;
}

// Whole numbers that every type holds exactly.
std::vector<std::byte> small_numbers(Rng& rng, std::int64_t count, const DataType& type) {
  std::vector<std::byte> values(count * type.size);
  const int least = type.kind == DataType::Kind::unsigned_integer ? 0 : -100;
  with_number_type(type, [&](auto number) {
    using Number = decltype(number);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t value = rng.between(least, least + 220);
      if constexpr (std::is_same_v<Number, Float16>) {
        number = Float16::round(static_cast<float>(value));
      } else if constexpr (std::is_same_v<Number, StoredBool>) {
        number = {static_cast<std::uint8_t>(value & 2)};
      } else {
        number = static_cast<Number>(value);
      }
      store(&values[i * type.size], number);
    }
  });
  return values;
}

template <typename Number>
Number computed(double value, const SampleConversion& how, std::int64_t channel) {
  // Or a compiler could fuse the product with the subtraction.
  const volatile Number scaled = static_cast<Number>(value) * static_cast<Number>(how.scale);
  Number result = scaled;
  if (!how.mean.empty()) result -= static_cast<Number>(how.mean[channel % how.mean.size()]);
  if (how.deviation.empty()) return result;
  return result / static_cast<Number>(how.deviation[channel % how.deviation.size()]);
}

SampleConversion random_conversion(Rng& rng) {
  const auto rank = static_cast<int>(rng.between(0, 3));
  SampleConversion how = {
      .shape = each_axis(rank, [&](int axis) { return rng.between(1, axis == 2 ? 5 : 36); }),
      .axes = slowest_first(each_axis(rank, [&](int) { return rng.between(0, 99); })),
      .from = DataType::parse(
          rng.pick({"b1", "u1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"})),
      .to = DataType::parse(rng.pick({"f2", "f4", "f4", "f8", "i8"}))};
  if (rng.one_in(5)) how.to = how.from;
  if (how.to.kind != DataType::Kind::floating || rng.one_in(4)) return how;
  how.scale = rng.pick({1.0, 1 / 255.0});
  how.channel_axis = rank == 0 ? 0 : static_cast<int>(rng.between(0, rank - 1));
  const std::int64_t channels =
      rank == 0 ? 1 : how.shape[static_cast<int>(how.axes[how.channel_axis])];
  for (auto* numbers : {&how.mean, &how.deviation}) {
    numbers->resize(rng.pick<std::int64_t>({0, 1, channels, channels}));
    for (double& number : *numbers) number = static_cast<double>(rng.between(1, 99)) / 70;
  }
  return how;
}

void check_conversion(Rng& rng, const SampleConversion& how) {
  const int rank = how.shape.rank();
  const std::int64_t count = how.shape.product();
  const std::vector<std::byte> from = small_numbers(rng, count, how.from);
  const std::int64_t skipped = rng.between(0, 9);
  std::vector<std::byte> to((skipped + count) * how.to.size);
  Converter(how).run(&to[skipped * how.to.size], from.data(), rng.one_in(2));

  const auto turned = [&](const Dims& dims) {
    return each_axis(rank, [&](int axis) { return dims[static_cast<int>(how.axes[axis])]; });
  };
  const Dims shape = turned(how.shape);
  const Dims strides = turned(c_strides(how.shape));
  for (std::int64_t i = 0; i < count; ++i) {
    const Dims point = unravel(i, shape);
    const double value = number_at(from, dot(point, strides), how.from);
    const std::int64_t channel = rank == 0 ? 0 : point[how.channel_axis];
    double expected = how.to.size == 8 ? computed<double>(value, how, channel)
                                       : computed<float>(value, how, channel);
    if (how.to.code() == "f2") expected = Float16::round(static_cast<float>(expected));
    ASSERT_EQ(number_at(to, skipped + i, how.to), expected) << "value " << i;
  }
}

TEST(Converter, AgreesWithOneValueAtATimeForEveryInstructionSet) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int seed = 0; seed < 200 && !HasFailure(); ++seed) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << ", seed " << seed);
      Rng rng(seed);
      check_conversion(rng, random_conversion(rng));
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

// A channel of this image takes several runs, and its colours alternate across their ends.
TEST(Converter, GivesEachChannelOfALargeImageItsOwnMean) {
  Rng rng(0);
  for (const char* type : {"f2", "f4", "f8"}) {
    for (int channel_axis = 0; channel_axis < 3; ++channel_axis) {
      SCOPED_TRACE(testing::Message() << type << ", channel axis " << channel_axis);
      Dims axes = c_order(2);
      axes.insert(channel_axis, 2);
      const SampleConversion how = {.shape = Dims(Shape{17, 301, 3}),
                                    .axes = axes,
                                    .from = DataType::parse("u1"),
                                    .to = DataType::parse(type),
                                    .scale = 1 / 255.0,
                                    .mean = {0.25, 0.5, 0.75},
                                    .deviation = {0.2, 0.3, 0.4},
                                    .channel_axis = channel_axis};
      check_conversion(rng, how);
    }
  }
}

TEST(Converter, TruncatesFloatsIntoTheRangeOfAnInteger) {
  const std::array from = {-1.9F, 2.9F, 1e30F, -1e30F, std::nanf("")};
  std::array<std::int64_t, 5> to = {};
  Converter({Dims(1, 5), c_order(1), DataType::parse("f4"), DataType::parse("i8")})
      .run(reinterpret_cast<std::byte*>(to.data()), std::as_bytes(std::span(from)).data(), false);
  EXPECT_THAT(to, testing::ElementsAre(-1, 2, INT64_MAX, INT64_MIN, 0));
}

TEST(Float16, KeepsEveryValueAndRoundsTiesToEven) {
  for (std::uint16_t bits = 0; bits < 0x7c00; ++bits) {
    const float value = Float16{bits};
    const float next =
        bits == 0x7bff ? 65536 : float(Float16{static_cast<std::uint16_t>(bits + 1)});
    const float tie = (value + next) / 2;
    ASSERT_EQ(Float16::round(-value).bits, bits | 0x8000);
    ASSERT_EQ(Float16::round(std::nextafter(tie, 0.0F)).bits, bits);
    ASSERT_EQ(Float16::round(tie).bits, bits + bits % 2);
    ASSERT_EQ(Float16::round(std::nextafter(tie, next)).bits, bits + 1);
  }
  EXPECT_EQ(float(Float16{0x3c00}), 1);
  EXPECT_EQ(float(Float16{1}), 0x1p-24F);
  EXPECT_EQ(float(Float16::round(1e9F)), std::numeric_limits<float>::infinity());
  EXPECT_TRUE(std::isnan(float(Float16::round(std::nanf("")))));
}

}  // namespace
}  // namespace headrace
