#include "base/number_format.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace headrace {
namespace {

using Encoding = NumberFormat::Encoding;

constexpr auto kNumberFormats = std::to_array<NumberFormat>({
    {"bfloat16", Encoding::ieee, 16, 7, -126},
    {"float8_e3m4", Encoding::ieee, 8, 4, -2},
    {"float8_e4m3", Encoding::ieee, 8, 3, -6},
    {"float8_e4m3b11fnuz", Encoding::unsigned_zero, 8, 3, -10},
    {"float8_e4m3fn", Encoding::finite, 8, 3, -6},
    {"float8_e4m3fnuz", Encoding::unsigned_zero, 8, 3, -7},
    {"float8_e5m2", Encoding::ieee, 8, 2, -14},
    {"float8_e5m2fnuz", Encoding::unsigned_zero, 8, 2, -15},
    {"float8_e8m0fnu", Encoding::exponent_only, 8, 0, -127},
    {"int2", Encoding::signed_integer, 2},
    {"int4", Encoding::signed_integer, 4},
    {"uint2", Encoding::unsigned_integer, 2},
    {"uint4", Encoding::unsigned_integer, 4},
});

int sign_bit(const NumberFormat& format) { return 1 << (format.bits - 1); }

// The bits of the largest finite value.
int max_bits(const NumberFormat& format) {
  const int sign = sign_bit(format);
  if (format.encoding == Encoding::ieee) return sign - (1 << format.mantissa_bits) - 1;
  if (format.encoding == Encoding::finite) return sign - 2;
  if (format.encoding == Encoding::exponent_only) return 2 * sign - 2;
  return format.encoding == Encoding::unsigned_integer ? 2 * sign - 1 : sign - 1;
}

int nan_bits(const NumberFormat& format) {
  const int quiet = format.encoding == Encoding::ieee ? 1 << (format.mantissa_bits - 1) : 0;
  return max_bits(format) + 1 + quiet;
}

// Several times as fast as ldexp(). The exponent must be that of a normal double.
double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

// The bits of a finite magnitude, as if the format's range had no upper end.
int round_magnitude(const NumberFormat& format, double magnitude) {
  const int own = static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52) - 1023;
  const int exponent = std::clamp(own, format.min_exponent, 1000);
  // This counts the leading one too, which carries into the exponent.
  const auto steps =
      static_cast<int>(std::rint(magnitude * power_of_two(format.mantissa_bits - exponent)));
  return ((exponent - format.min_exponent) << format.mantissa_bits) + steps;
}

}  // namespace

const NumberFormat* NumberFormat::find(std::string_view name) {
  const auto found = std::ranges::find(kNumberFormats, name, &NumberFormat::name);
  return found == kNumberFormats.end() ? nullptr : &*found;
}

double NumberFormat::max() const { return decode(max_bits(*this)); }

double NumberFormat::lowest() const {
  if (encoding == Encoding::unsigned_integer || encoding == Encoding::exponent_only)
    return decode(0);
  return is_integer() ? -max() - 1 : -max();
}

double NumberFormat::decode(std::uint16_t stored) const {
  const int sign = stored & sign_bit(*this);
  const int rest = stored & (sign_bit(*this) - 1);
  if (is_integer()) return encoding == Encoding::signed_integer ? rest - sign : rest + sign;
  if (stored == nan_bits(*this)) return NAN;
  if (encoding == Encoding::exponent_only) return power_of_two(stored + min_exponent);
  const int biased = std::max(rest >> mantissa_bits, 1) - 1;
  double magnitude =
      (rest - (biased << mantissa_bits)) * power_of_two(biased + min_exponent - mantissa_bits);
  if (const int beyond = rest - max_bits(*this); beyond > 0)
    magnitude = beyond == 1 && encoding == Encoding::ieee ? INFINITY : NAN;
  return sign != 0 ? -magnitude : magnitude;
}

std::uint16_t NumberFormat::encode(double value) const {
  if (is_integer()) {
    const auto whole = std::abs(value) < 0x1p63 ? static_cast<std::int64_t>(value) : 0;
    return whole & (2 * sign_bit(*this) - 1);
  }
  const int sign = std::signbit(value) ? sign_bit(*this) : 0;
  const int largest = max_bits(*this);
  if (std::isnan(value)) return sign | nan_bits(*this);
  const int rest = std::isinf(value) ? INT32_MAX : round_magnitude(*this, std::abs(value));
  // It has no subnormal numbers, so its bits count from the smallest normal one.
  if (encoding == Encoding::exponent_only)
    return value > 0 ? std::clamp(rest - 1, 0, largest + 1) : nan_bits(*this);
  if (rest == 0 && encoding == Encoding::unsigned_zero) return 0;
  return sign | std::min(rest, largest + 1);
}

}  // namespace headrace
