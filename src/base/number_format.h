// Types of number that the CPU lacks, and their conversion to and from double.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace headrace {

struct NumberFormat {
  enum class Encoding {
    signed_integer,  // In the low bits of a byte, whose other bits are ignored.
    unsigned_integer,
    ieee,           // With infinities and NaNs in the highest exponent.
    finite,         // "fn": all bits set mean NaN.
    unsigned_zero,  // "fnuz": the bits of -0 mean NaN.
    exponent_only,  // "fnu": no sign and no zero. All bits set mean NaN.
  };

  // Returns null unless this is the name of a low-precision type in the zarr-extensions registry,
  // or float8_e4m3fn, which TensorStore writes.
  static const NumberFormat* find(std::string_view name);

  bool is_integer() const {
    return encoding == Encoding::signed_integer || encoding == Encoding::unsigned_integer;
  }
  std::size_t size() const { return (bits + 7) / 8; }
  // The range of the finite values.
  double lowest() const;
  double max() const;

  double decode(std::uint16_t stored) const;
  // Rounds a float to the nearest, with ties to even. Beyond the range it gives infinity, or else
  // NaN. An integer is truncated, and wraps around.
  std::uint16_t encode(double value) const;

  std::string_view name;
  Encoding encoding;
  int bits;
  int mantissa_bits = 0;
  int min_exponent = 0;  // That of the smallest normal number.
};

}  // namespace headrace
