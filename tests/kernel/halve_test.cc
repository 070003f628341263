#include "kernel/halve.h"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <cfloat>
#include <cmath>
#include <map>

#include "support/rng.h"

namespace headrace {
namespace {

using Bits = std::uint64_t;
using Kind = DataType::Kind;
using Rule = Halving::Rule;

// A box inside a larger block of noise, at any alignment, whole or in planes.
struct Block {
  Block(Rng& rng, const Dims& shape, std::size_t value_size, bool split) : size(value_size) {
    const Dims padded =
        each_axis(shape.rank(), [&](int a) { return shape[a] + rng.between(0, 1); });
    values.split = split;
    values.strides = c_strides(padded, split ? 1 : static_cast<std::int64_t>(size));
    values.offset = rng.between(0, 3);
    const auto plane = static_cast<std::size_t>(padded.product() + values.offset);
    bytes = rng.bytes(plane * size);
    for (std::size_t k = 0; k < size; ++k) values.planes[k] = bytes.data() + k * plane;
  }

  std::byte& byte(const Dims& point, std::size_t k) const {
    return (values.split ? values.planes[k]
                         : values.planes[0] + k)[values.offset + dot(point, values.strides)];
  }
  Bits get(const Dims& point) const {
    Bits bits = 0;
    for (std::size_t k = 0; k < size; ++k) bits |= std::to_integer<Bits>(byte(point, k)) << 8 * k;
    return bits;
  }
  void set(const Dims& point, Bits bits) const {
    for (std::size_t k = 0; k < size; ++k) byte(point, k) = static_cast<std::byte>(bits >> 8 * k);
  }
  Values as_source() const {
    Values source = {.split = values.split, .offset = values.offset, .strides = values.strides};
    std::ranges::copy(values.planes, source.planes.begin());
    return source;
  }

  std::size_t size;
  std::vector<std::byte> bytes;
  MutableValues values = {};
};

double as_number(Bits bits, std::size_t size) {
  if (size == 8) return std::bit_cast<double>(bits);
  if (size == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const auto exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double value = std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  if (exponent == 31) value = fraction == 0 ? INFINITY : NAN;
  return bits >= 0x8000 ? -value : value;
}

// Whether `result` is what these values should come to.
bool is_float_result(Bits result, const std::vector<Bits>& values, Rule rule, std::size_t size) {
  const double got = as_number(result, size);
  const auto count = static_cast<double>(values.size());
  std::map<double, int> counts;
  double mean = 0;
  long double sum = 0;
  double largest = 0;
  for (const Bits bits : values) {
    const double value = as_number(bits, size);
    ++counts[value];
    mean += value / count;
    sum += value;
    largest = std::max(largest, std::abs(value));
  }
  if (rule == Rule::mode) {
    const auto most = std::ranges::max_element(counts, {}, [](auto& pair) { return pair.second; });
    return got == most->first;
  }
  if (size == 2 || (std::isinf(mean) && std::isfinite(largest)))
    mean = static_cast<double>(sum / count);
  if (!std::isfinite(mean)) return std::isnan(mean) ? std::isnan(got) : got == mean;
  if (size == 2) {
    const int step = std::max(std::ilogb(mean), -14) - 10;
    return got == std::ldexp(std::rint(std::ldexp(mean, -step)), step);
  }
  const double rounding = size == 4 ? std::abs(mean) * 0x1p-24 + 0x1p-150 : 8 * DBL_TRUE_MIN;
  return std::abs(got - mean) <= rounding + largest * 0x1p-50;
}

Bits integer_result(const std::vector<Bits>& values, Rule rule, const DataType& type) {
  const Bits zero = type.kind == Kind::signed_integer ? Bits{1} << (8 * type.size - 1) : 0;
  const Bits count = values.size();
  std::map<Bits, int> counts;
  Bits whole = 0;
  Bits rest = 0;
  for (const Bits bits : values) {
    ++counts[bits ^ zero];
    whole += (bits ^ zero) / count;
    rest += (bits ^ zero) % count;
  }
  if (rule == Rule::mode || type.kind == Kind::boolean) {
    return std::ranges::max_element(counts, {}, [](auto& p) { return p.second; })->first ^ zero;
  }
  whole += rest / count;
  rest %= count;
  return (whole + (2 * rest > count || (2 * rest == count && whole % 2 == 1) ? 1 : 0)) ^ zero;
}

bool is_one_of(Bits bits, const std::vector<Bits>& markers, const DataType& type) {
  return std::ranges::any_of(markers, [&](Bits marker) {
    return type.kind == Kind::floating ? as_number(bits, type.size) == as_number(marker, type.size)
                                       : bits == marker;
  });
}

bool is_result(Bits got, std::vector<Bits> values, Rule rule, const std::vector<Bits>& markers,
               const DataType& type) {
  const bool floating = type.kind == Kind::floating;
  const auto is_nan = [&](Bits bits) { return floating && std::isnan(as_number(bits, type.size)); };
  const Bits first = values.front();
  std::erase_if(values, [&](Bits bits) { return is_nan(bits) || is_one_of(bits, markers, type); });
  if (values.empty()) return is_nan(first) ? is_nan(got) : got == first;
  if (is_one_of(got, markers, type)) return false;
  const auto is_exact = [&](Bits bits) {
    return floating ? is_float_result(bits, values, rule, type.size)
                    : bits == integer_result(values, rule, type);
  };
  if (is_exact(got)) return true;
  // It may lie beyond markers, of which one is the mean.
  const Bits mask = ~Bits{0} >> (64 - 8 * type.size);
  for (const Bits step : {Bits{1}, mask}) {
    for (Bits bits = (got + step) & mask; is_one_of(bits, markers, type);
         bits = (bits + step) & mask) {
      if (is_exact(bits)) return true;
    }
  }
  return false;
}

// Noise, or a few values from the ends of the type, which make ties, overflows and equal blocks.
void fill(Rng& rng, const Block& block, const Dims& shape, const DataType& type) {
  const Bits top = Bits{1} << (8 * type.size - 1);
  const int fraction = type.size == 8 ? 52 : type.size == 4 ? 23 : 10;
  const Bits infinity = (top - 1) >> fraction << fraction;
  std::vector<Bits> few(static_cast<std::size_t>(rng.between(0, 3)));
  for (Bits& bits : few) {
    bits = rng.pick<Bits>({0, 1, 2, 255, top - 1, top - 2, infinity, infinity - 1}) |
           rng.pick<Bits>({0, top});
  }
  if (type.kind == Kind::boolean) few = {0, 1};
  for (std::int64_t i = 0; !few.empty() && i < shape.product(); ++i) {
    block.set(unravel(i, shape), few[rng.between(0, std::ssize(few) - 1)]);
  }
}

void check_one_box(Rng& rng) {
  const DataType type = DataType::parse(
      rng.pick({"bool", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"}));
  const auto rank = static_cast<int>(rng.between(1, 4));
  const std::int64_t longest = rank < 3 ? rng.pick({9, 80, 1200}) : rng.pick({9, 50});
  const Dims shape =
      each_axis(rank, [&](int a) { return rng.between(1, a + 1 == rank ? longest : 7 - rank); });
  Halving halving = {each_axis(rank, [&](int) { return rng.pick({1, 2, 2}); }),
                     rng.one_in(3) ? Rule::mode : Rule::mean};
  if (rank == 4) halving.factors[static_cast<int>(rng.between(0, 3))] = 1;
  const Dims halved = halving.halved(shape);
  const bool split = rng.one_in(2);
  const Block from(rng, shape, type.size, split);
  const Block to(rng, halved, type.size, split != rng.one_in(4));
  fill(rng, from, shape, type);
  std::vector<Bits> markers(rng.pick<std::size_t>({0, 0, 1, 2}));
  for (Bits& marker : markers) {
    marker = rng.one_in(2) ? from.get(unravel(rng.between(0, shape.product() - 1), shape))
                           : rng.pick<Bits>({0, 1});
    for (std::size_t k = 0; k < type.size; ++k) {
      halving.missing.push_back(static_cast<std::byte>(marker >> 8 * k));
    }
  }
  const std::vector<std::byte> before = to.bytes;

  halve(to.values, from.as_source(), shape, halving, type);

  for (std::int64_t i = 0; i < halved.product(); ++i) {
    const Dims point = unravel(i, halved);
    const Dims extent = each_axis(rank, [&](int a) {
      return std::min(halving.factors[a], shape[a] - point[a] * halving.factors[a]);
    });
    std::vector<Bits> values;
    for (std::int64_t k = 0; k < extent.product(); ++k) {
      const Dims step = unravel(k, extent);
      values.push_back(from.get(
          each_axis(rank, [&](int a) { return point[a] * halving.factors[a] + step[a]; })));
    }
    const Bits got = to.get(point);
    ASSERT_TRUE(is_result(got, values, halving.rule, markers, type))
        << type.name() << ": " << got << " from " << testing::PrintToString(values);
    for (std::size_t k = 0; k < type.size; ++k) {
      to.byte(point, k) = before[&to.byte(point, k) - to.bytes.data()];
    }
  }
  ASSERT_TRUE(to.bytes == before) << "it wrote outside the box";
}

TEST(Halve, AgreesWithANaiveModelWithEveryInstructionSet) {
  int seed = 0;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int i = 0; i < 400 && !HasFailure(); ++i, ++seed) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << ", seed " << seed);
      Rng rng(seed);
      check_one_box(rng);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Halve, TakesEveryNonzeroByteForTrue) {
  for (const std::int64_t length : {4, 64}) {
    std::vector<std::byte> from(length, std::byte{255});
    from[1] = std::byte{0};
    std::vector<std::byte> to(length / 2);
    halve({.planes = {to.data()}, .strides = Dims(1, 1)},
          {.planes = {from.data()}, .strides = Dims(1, 1)}, Dims(1, length), {Dims(1, 2)},
          DataType::parse("bool"));
    EXPECT_EQ(to[0], std::byte{0});
    EXPECT_EQ(to[1], std::byte{1});
  }
}

template <typename Number>
Number halve_pair(std::array<Number, 2> pair, Halving halving, const char* type) {
  Number result = 0;
  const Dims strides(1, sizeof(Number));
  halving.factors = Dims(1, 2);
  halve({.planes = {reinterpret_cast<std::byte*>(&result)}, .strides = strides},
        {.planes = {reinterpret_cast<const std::byte*>(pair.data())}, .strides = strides},
        Dims(1, 2), halving, DataType::parse(type));
  return result;
}

TEST(Halve, MovesAMeanOffTheMarkerTowardsTheExactOne) {
  const Halving without_zero = {.missing = {std::byte{0}}};
  EXPECT_EQ(halve_pair<std::int8_t>({-2, 1}, without_zero, "i1"), -1);
  EXPECT_EQ(halve_pair<std::int8_t>({-1, 2}, without_zero, "i1"), 1);
}

TEST(Halve, AveragesSignedBytesThatStandForUnsignedOnes) {
  EXPECT_EQ(halve_pair<std::uint8_t>({120, 140}, {.as_unsigned = true}, "i1"), 130);
}

TEST(Halve, RefusesTypesThatHaveNoMean) {
  for (const char* type : {"c8", "M8[s]", "S4", "U1", "string"}) {
    EXPECT_FALSE(can_halve(DataType::parse(type))) << type;
  }
}

}  // namespace
}  // namespace headrace
