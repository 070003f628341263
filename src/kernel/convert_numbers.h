// Single numbers of any boolean, integer or floating type.
#pragma once

#include <bit>
#include <cstdint>

#include "base/bytes.h"
#include "headrace/data_type.h"

namespace headrace {

// The bits of a float16.
struct Float16 {
  // Rounds to the nearest, with ties to even.
  static Float16 round(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = all & 0x7fffffff;
    std::uint32_t rest = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    if (magnitude < 0x38800000) {
      // Adding 0.5 rounds: the last bit of that sum is worth as much as that of a subnormal
      // float16.
      rest = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000;
    } else if (magnitude < 0x47800000) {
      rest = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    }
    return {static_cast<std::uint16_t>((all >> 16 & 0x8000) | rest)};
  }

  operator float() const {
    const std::uint32_t rest = bits & 0x7fffU;
    float magnitude =
        std::bit_cast<float>((rest << 13) + (rest < 0x7c00 ? 0x38000000 : 0x70000000));
    if (rest < 0x400) magnitude = static_cast<float>(rest) * 0x1p-24F;
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }

  std::uint16_t bits;
};

// The bits of a bfloat16, which are the upper half of a float32.
struct BFloat16 {
  // Rounds to the nearest, with ties to even.
  static BFloat16 round(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (all & 0x7fffffff) > 0x7f800000;
    const std::uint32_t rounded = is_nan ? all | 0x400000 : all + 0x7fff + (all >> 16 & 1);
    return {static_cast<std::uint16_t>(rounded >> 16)};
  }

  operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

  std::uint16_t bits;
};

// A stored boolean, which may be any byte.
struct StoredBool {
  operator bool() const { return byte != 0; }

  std::uint8_t byte;
};

inline bool is_bfloat16(const DataType& type) {
  return type.kind == DataType::Kind::low_precision && type.size == 2;
}

inline bool is_floating(const DataType& type) {
  return type.kind == DataType::Kind::floating || is_bfloat16(type);
}

inline bool is_real_number(const DataType& type) {
  using Kind = DataType::Kind;
  return type.kind == Kind::boolean || type.kind == Kind::signed_integer ||
         type.kind == Kind::unsigned_integer || is_floating(type);
}

// Calls `visit` with a value of the C++ type that stands for `type`.
template <typename Visit>
void with_number_type(const DataType& type, const Visit& visit) {
  const auto by_size = [&](auto one, auto two, auto four, auto eight) {
    if (type.size == 1) return visit(one);
    if (type.size == 2) return visit(two);
    return type.size == 4 ? visit(four) : visit(eight);
  };
  if (type.kind == DataType::Kind::signed_integer) {
    return by_size(std::int8_t(), std::int16_t(), std::int32_t(), std::int64_t());
  }
  if (type.kind == DataType::Kind::unsigned_integer) {
    return by_size(std::uint8_t(), std::uint16_t(), std::uint32_t(), std::uint64_t());
  }
  if (is_bfloat16(type)) return visit(BFloat16());
  by_size(StoredBool(), Float16(), float(), double());
}

}  // namespace headrace
