// The mean and the mode of a few values, for every type. All are handled as their bits.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "base/bytes.h"
#include "kernel/halve_loops.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;

template <typename Bits>
constexpr Bits kTopBit = Bits{1} << (8 * sizeof(Bits) - 1);

// value / 2^shift, rounded to the nearest with ties to even.
std::uint64_t shift_rounding(std::uint64_t value, int shift) {
  return (value + (std::uint64_t{1} << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

// Flipping the top bit makes signed numbers unsigned, and keeps both order and evenness.
template <typename Bits, std::size_t kCount>
Bits integer_mean(const std::array<Bits, kCount>& values, Bits flip) {
  constexpr int kShift = std::countr_zero(kCount);
  // The low four bits are summed separately, so that neither sum overflows.
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  for (const Bits value : values) {
    high += static_cast<Bits>(value ^ flip) >> 4;
    low += value & 15U;
  }
  return static_cast<Bits>(((high << (4 - kShift)) + shift_rounding(low, kShift)) ^ flip);
}

// Every finite float16 is a whole number of 2^-24, so the sum is exact. It is divided by `count`.
template <std::size_t kCount>
std::uint16_t half_mean(const std::array<std::uint16_t, kCount>& values, std::size_t count) {
  // The quotient's bits below 2^-24. Any further ones cannot make or break a tie.
  constexpr int kShift = 16;
  std::int64_t sum = 0;
  unsigned in_all = 0xffff;
  unsigned special = 0;  // An infinity, or else a NaN.
  for (const unsigned value : values) {
    const unsigned exponent = value >> 10 & 31;
    const std::int64_t fraction = value & 1023;
    const std::int64_t size = exponent == 0 ? fraction : (fraction | 1024) << (exponent - 1);
    sum += value >= 0x8000 ? -size : size;
    in_all &= value;
    if (exponent == 31) special = special == 0 || special == value ? value : 0x7e00;
  }
  if (special != 0) return static_cast<std::uint16_t>(special);
  const auto size = (static_cast<std::uint64_t>(std::abs(sum)) << kShift) / count;
  const int shift = std::max(kShift, static_cast<int>(std::bit_width(size)) - 11);
  const std::uint64_t sign = sum < 0 ? 0x8000 : in_all & 0x8000;
  return static_cast<std::uint16_t>(sign + ((shift - kShift) << 10) + shift_rounding(size, shift));
}

// Sums in the same order as the vector code, so the result depends on neither the CPU nor the
// chunks.
template <typename Float, typename Bits, std::size_t kCount>
double scaled_sum(const std::array<Bits, kCount>& values, double scale, bool paired) {
  const auto at = [&](std::size_t i) { return std::bit_cast<Float>(values[i]) * scale; };
  double left = at(0);
  double right = at(kCount / 2);
  for (std::size_t i = 1; i < kCount / 2; ++i) left += at(i);
  if (!paired) {
    for (std::size_t i = kCount / 2; i < kCount; ++i) left += at(i);
    return left;
  }
  for (std::size_t i = kCount / 2 + 1; i < kCount; ++i) right += at(i);
  return left + right;
}

// The sum of floats of any size, divided by `count`.
template <typename Bits, std::size_t kCount>
Bits float_mean(const std::array<Bits, kCount>& values, bool paired, std::size_t count = kCount) {
  if constexpr (sizeof(Bits) == 2) {
    return half_mean(values, count);
  } else {
    using Float = std::conditional_t<sizeof(Bits) == 4, float, double>;
    const auto divisor = static_cast<double>(count);
    double mean = scaled_sum<Float>(values, 1, paired) / divisor;
    // Dividing first cannot overflow, but would lose the smallest numbers.
    if (sizeof(Bits) == 8 && !std::isfinite(mean)) {
      mean = scaled_sum<Float>(values, 1.0 / kCount, paired) / (divisor / kCount);
    }
    return std::bit_cast<Bits>(static_cast<Float>(mean));
  }
}

// An integer that sorts as the value does. Both zeros are equal, and all NaNs are equal and
// largest.
template <typename Bits>
Bits sort_key(Bits value, Kind kind) {
  constexpr Bits kTop = kTopBit<Bits>;
  if (kind != Kind::floating) return kind == Kind::signed_integer ? value ^ kTop : value;
  constexpr int kFraction = sizeof(Bits) == 8 ? 52 : sizeof(Bits) == 4 ? 23 : 10;
  const Bits size = value & (kTop - 1);
  if (size > (kTop - 1) >> kFraction << kFraction) return static_cast<Bits>(-1);
  return static_cast<Bits>(value >= kTop ? kTop - size : kTop + size);
}

// Tells which values are missing.
template <typename Bits>
struct MissingValues {
  bool is_nan(Bits value) const {
    return kind == Kind::floating && sort_key(value, kind) == static_cast<Bits>(-1);
  }
  bool is_marker(Bits value) const {
    for (std::size_t at = 0; at < markers.size(); at += sizeof(Bits)) {
      if (sort_key(load<Bits>(&markers[at]), kind) == sort_key(value, kind)) return true;
    }
    return false;
  }
  bool contains(Bits value) const { return is_nan(value) || is_marker(value); }

  Bytes markers;
  Kind kind;
};

// As integer_mean(), for a sum that is divided by `count`. A mean that is a marker moves to the
// side of the exact one. It stays within the type, since there is a valid value on either side.
template <typename Bits, std::size_t kCount>
Bits unmarked_integer_mean(const std::array<Bits, kCount>& values, std::size_t count,
                           const MissingValues<Bits>& missing) {
  const Bits flip = missing.kind == Kind::signed_integer ? kTopBit<Bits> : 0;
  if (count == kCount) {
    const Bits mean = integer_mean(values, flip);
    if (!missing.is_marker(mean)) return mean;
  }
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  for (const Bits value : values) {
    high += static_cast<Bits>(value ^ flip) >> 4;
    low += value & 15U;
  }
  low += high % count << 4;
  const std::uint64_t floor = (high / count << 4) + low / count;
  const bool rounds_up = 2 * (low % count) + floor % 2 > count;
  auto mean = static_cast<Bits>((floor + (rounds_up ? 1 : 0)) ^ flip);
  while (missing.is_marker(mean)) mean = static_cast<Bits>(rounds_up ? mean - 1 : mean + 1);
  return mean;
}

template <typename Bits, std::size_t kCount>
Bits mean_of_valid(std::array<Bits, kCount> values, bool paired,
                   const MissingValues<Bits>& missing) {
  constexpr Bits kTop = kTopBit<Bits>;
  // This adds nothing to a sum: it is -0.0, or an integer that is zero once it is flipped.
  const Bits neutral = missing.kind == Kind::unsigned_integer ? 0 : kTop;
  const Bits first = values[0];
  std::size_t count = 0;
  for (Bits& value : values) {
    const bool valid = !missing.contains(value);
    count += valid ? 1 : 0;
    value = valid ? value : neutral;
  }
  if (count == 0) return first;
  if constexpr (sizeof(Bits) > 1) {
    if (missing.kind == Kind::floating) {
      Bits mean = float_mean(values, paired, count);
      while (!missing.is_nan(mean) && missing.is_marker(mean)) {
        // The next larger float.
        mean = static_cast<Bits>(mean > kTop ? mean - 1 : (mean & (kTop - 1)) + 1);
      }
      return mean;
    }
  }
  return unmarked_integer_mean(values, count, missing);
}

template <typename Bits, std::size_t kCount>
Bits mode_of_unequal(const std::array<Bits, kCount>& values, const MissingValues<Bits>& missing) {
  std::array<Bits, kCount> keys;
  for (std::size_t i = 0; i < kCount; ++i) keys[i] = sort_key(values[i], missing.kind);
  std::size_t best = 0;
  std::size_t most = 0;
  for (std::size_t i = 0; i < kCount && 2 * most <= kCount; ++i) {
    if (missing.contains(values[i])) continue;
    std::size_t count = 0;
    for (const Bits key : keys) count += key == keys[i] ? 1 : 0;
    if (count > most || (count == most && keys[i] < keys[best])) {
      best = i;
      most = count;
    }
  }
  return values[best];
}

template <typename Bits, std::size_t... kIndex>
void reduce_batch(std::byte* to, const std::byte* from, const HalvingBatch& batch,
                  Halving::Rule rule, const MissingValues<Bits> missing,
                  std::index_sequence<kIndex...> /*unused*/) {
  using Block = std::array<Bits, sizeof...(kIndex)>;
  constexpr auto kSize = static_cast<std::int64_t>(sizeof(Bits));
  const bool paired = batch.paired;
  const Kind kind = missing.kind;
  const std::array offsets = {batch.taps[kIndex % batch.tap_count] +
                              static_cast<std::int64_t>(kIndex / batch.tap_count) * kSize...};
  const auto each = [&, rows = batch.rows](const auto& reduce) {
    for (std::int64_t row = 0; row < rows.count; ++row) {
      std::byte* const target = to + row * rows.to_stride;
      const std::byte* source = from + row * rows.from_stride;
      for (std::int64_t i = 0; i < rows.length; ++i, source += paired ? 2 * kSize : kSize) {
        store<Bits>(target + i * kSize, reduce(Block{load<Bits>(source + offsets[kIndex])...}));
      }
    }
  };
  if (rule == Halving::Rule::mode) {
    return each([&](const Block& values) {
      const bool equal = ((values[kIndex] ^ values[0]) | ...) == 0;
      return equal ? values[0] : mode_of_unequal(Block{values[kIndex]...}, missing);
    });
  }
  if (!missing.markers.empty()) {
    return each([&](const Block& values) { return mean_of_valid(values, paired, missing); });
  }
  if constexpr (kSize == 1) {
    if (kind == Kind::boolean) {
      return each([](const Block& values) {
        return static_cast<Bits>(2 * ((values[kIndex] != 0 ? 1U : 0U) + ...) > values.size());
      });
    }
  } else if (kind == Kind::floating) {
    return each([&](const Block& values) {
      const Bits mean = float_mean(values, paired);
      return missing.is_nan(mean) ? mean_of_valid(Block{values[kIndex]...}, paired, missing) : mean;
    });
  }
  const Bits flip = kind == Kind::signed_integer ? kTopBit<Bits> : 0;
  each([flip](const Block& values) { return integer_mean(values, flip); });
}

template <typename Bits>
void reduce_as(std::byte* to, const std::byte* from, const HalvingBatch& batch, Halving::Rule rule,
               Bytes markers, Kind kind) {
  const MissingValues<Bits> missing = {markers, kind};
  switch (batch.values()) {
    case 2:
      return reduce_batch<Bits>(to, from, batch, rule, missing, std::make_index_sequence<2>());
    case 4:
      return reduce_batch<Bits>(to, from, batch, rule, missing, std::make_index_sequence<4>());
    default:
      return reduce_batch<Bits>(to, from, batch, rule, missing, std::make_index_sequence<8>());
  }
}

}  // namespace

void halve_scalar(std::byte* to, const std::byte* from, const HalvingBatch& batch,
                  Halving::Rule rule, Bytes markers, const DataType& type) {
  if (batch.values() == 1) {
    Rows bytes = batch.rows;
    bytes.length *= static_cast<std::int64_t>(type.size);
    return copy_rows(to, from + batch.taps[0], bytes);
  }
  constexpr std::array kBySize = {reduce_as<std::uint8_t>, reduce_as<std::uint16_t>,
                                  reduce_as<std::uint32_t>, reduce_as<std::uint64_t>};
  kBySize[std::countr_zero(type.size)](to, from, batch, rule, markers, type.kind);
}

}  // namespace headrace
