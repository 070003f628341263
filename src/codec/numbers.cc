#include "codec/numbers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>

#include "base/bytes.h"
#include "base/number_format.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;

enum class Boolean : std::uint8_t {};
enum class Half : std::uint16_t {};

// A NaN keeps the top bits of its payload, both ways.
constexpr int kPayloadShift = 42;

double from_half(Half half) {
  const auto bits = static_cast<std::uint64_t>(half);
  const std::uint64_t sign = (bits & 0x8000) << 48;
  const std::uint64_t exponent = bits >> 10 & 0x1f;
  const std::uint64_t fraction = bits & 0x3ff;
  if (exponent == 0) return static_cast<double>(fraction) * (sign != 0 ? -0x1p-24 : 0x1p-24);
  const std::uint64_t wide_exponent = exponent == 0x1f ? 0x7ff : exponent - 15 + 1023;
  return std::bit_cast<double>(sign | wide_exponent << 52 | fraction << kPayloadShift);
}

Half to_half(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const auto with_sign = [&](std::uint64_t rest) {
    return static_cast<Half>((bits >> 48 & 0x8000) | rest);
  };
  if (std::isnan(value)) {
    return with_sign(0x7c00 | std::max<std::uint64_t>(bits >> kPayloadShift & 0x3ff, 1));
  }
  if (std::abs(value) >= 65520) return with_sign(0x7c00);
  const int exponent = std::max(static_cast<int>(bits >> 52 & 0x7ff) - 1023, -14);
  // This counts the leading one too, which carries into the exponent.
  const auto steps = static_cast<int>(std::rint(std::ldexp(std::abs(value), 10 - exponent)));
  return with_sign((exponent + 14) * 1024 + steps);
}

template <typename T>
T truncate_to_integer(double value) {
  if constexpr (sizeof(T) < 4 || std::is_same_v<T, std::int32_t>) {
    return static_cast<T>(std::abs(value) < 0x1p31 ? static_cast<std::int32_t>(value) : INT32_MIN);
  } else {
    if (std::is_same_v<T, std::uint64_t> && value >= 0x1p63) {
      return value < 0x1p64 ? static_cast<T>(value) : 0;
    }
    return static_cast<T>(std::abs(value) < 0x1p63 ? static_cast<std::int64_t>(value) : INT64_MIN);
  }
}

// Converts to double, int64 or uint64, whichever holds every value of T exactly.
template <typename T>
auto widen(T value) {
  if constexpr (std::is_same_v<T, Half>) {
    return from_half(value);
  } else if constexpr (std::is_same_v<T, Boolean>) {
    return std::int64_t{value != Boolean{}};
  } else if constexpr (std::is_floating_point_v<T>) {
    return double{value};
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    return value;
  } else {
    return std::int64_t{value};
  }
}

template <typename T, typename Wide>
T narrow(Wide value) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_half(static_cast<double>(value));
  } else if constexpr (std::is_same_v<T, Boolean>) {
    return static_cast<Boolean>(value != 0);
  } else if constexpr (std::is_integral_v<T> && std::is_floating_point_v<Wide>) {
    return truncate_to_integer<T>(value);
  } else {
    return static_cast<T>(value);
  }
}

template <typename Visit>
void with_type(const NumberType& type, const Visit& visit) {
  if (type.kind == Kind::boolean) return visit(Boolean{});
  if (type.floating()) {
    if (type.size == 2) return visit(Half{});
    return type.size == 4 ? visit(float{}) : visit(double{});
  }
  const bool is_signed = type.kind == Kind::signed_integer;
  if (type.size == 1) return is_signed ? visit(std::int8_t{}) : visit(std::uint8_t{});
  if (type.size == 2) return is_signed ? visit(std::int16_t{}) : visit(std::uint16_t{});
  if (type.size == 4) return is_signed ? visit(std::int32_t{}) : visit(std::uint32_t{});
  return is_signed ? visit(std::int64_t{}) : visit(std::uint64_t{});
}

template <typename Wide>
void store_as(const NumberType& type, const Wide* from, std::byte* to, std::size_t count) {
  with_type(type, [=]<typename T>(T) {
    for (std::size_t i = 0; i < count; ++i) store(to + i * sizeof(T), narrow<T>(from[i]));
  });
}

void swap_each(std::byte* values, std::size_t size, std::size_t count) {
  const auto swap = [=]<typename T>(T) {
    for (std::size_t i = 0; i < count; ++i) {
      store(values + i * sizeof(T), load_big_endian<T>(values + i * sizeof(T)));
    }
  };
  if (size == 2) swap(std::uint16_t{});
  if (size == 4) swap(std::uint32_t{});
  if (size == 8) swap(std::uint64_t{});
}

void cast_low_precision(const NumberType& from_type, const std::byte* from,
                        const NumberType& to_type, std::byte* to, std::size_t count) {
  const auto with_bits = [](const NumberType& type, const auto& visit) {
    type.size == 1 ? visit(std::uint8_t{}) : visit(std::uint16_t{});
  };
  std::array<double, kNumberBatch> wide;
  if (from_type.format == nullptr) {
    cast_numbers(from_type.native(), from, kDouble, wide.data(), count);
  } else {
    with_bits(from_type, [&]<typename T>(T) {
      for (std::size_t i = 0; i < count; ++i)
        wide[i] = from_type.format->decode(load<T>(from + i * sizeof(T)));
    });
  }
  if (to_type.format == nullptr) return store_as(to_type, wide.data(), to, count);
  with_bits(to_type, [&]<typename T>(T) {
    for (std::size_t i = 0; i < count; ++i)
      store(to + i * sizeof(T), static_cast<T>(to_type.format->encode(wide[i])));
  });
}

void cast_batch(const NumberType& from_type, const std::byte* from, const NumberType& to_type,
                std::byte* to, std::size_t count) {
  std::array<std::byte, kNumberBatch * 8> native;
  if (from_type.swapped) {
    std::memcpy(native.data(), from, count * from_type.size);
    swap_each(native.data(), from_type.size, count);
    from = native.data();
  }
  if (from_type.kind == to_type.kind && from_type.size == to_type.size &&
      from_type.format == to_type.format) {
    std::memcpy(to, from, count * to_type.size);
  } else if (from_type.format != nullptr || to_type.format != nullptr) {
    cast_low_precision(from_type, from, to_type, to, count);
  } else {
    with_type(from_type, [=]<typename T>(T) {
      std::array<decltype(widen(T{})), kNumberBatch> wide;
      for (std::size_t i = 0; i < count; ++i) wide[i] = widen(load<T>(from + i * sizeof(T)));
      store_as(to_type, wide.data(), to, count);
    });
  }
  if (to_type.swapped) swap_each(to, to_type.size, count);
}

}  // namespace

NumberType number_type(const DataType& type) {
  if (type.kind == Kind::complex) return {Kind::floating, type.size / 2};
  if (type.format == nullptr) return {type.kind, type.size};
  Kind kind = type.format->lowest() < 0 ? Kind::signed_integer : Kind::unsigned_integer;
  if (!type.format->is_integer()) kind = Kind::floating;
  return {kind, type.size, false, type.format};
}

void cast_numbers(const NumberType& from_type, const void* from, const NumberType& to_type,
                  void* to, std::size_t count) {
  for (std::size_t done = 0; done < count; done += kNumberBatch) {
    cast_batch(from_type, static_cast<const std::byte*>(from) + done * from_type.size, to_type,
               static_cast<std::byte*>(to) + done * to_type.size,
               std::min(kNumberBatch, count - done));
  }
}

double round_to_half(double value) { return from_half(to_half(value)); }

}  // namespace headrace
