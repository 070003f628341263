// Arithmetic as NumPy does it, for the numeric filters.
#pragma once

#include <cstddef>
#include <cstdint>

#include "headrace/data_type.h"

namespace headrace {

// A boolean, an integer or a floating-point number, as it lies in memory.
struct NumberType {
  DataType::Kind kind;
  std::size_t size;
  bool swapped = false;
  const NumberFormat* format = nullptr;  // Set for a low-precision type.

  bool floating() const { return kind == DataType::Kind::floating; }
  bool is_integer() const {
    return kind == DataType::Kind::signed_integer || kind == DataType::Kind::unsigned_integer;
  }
  NumberType native() const { return {kind, size, false, format}; }
};

// A complex number counts as two real ones.
NumberType number_type(const DataType& type);

// The filters compute in arrays of these two types.
inline constexpr NumberType kDouble = {DataType::Kind::floating, 8};
inline constexpr NumberType kUnsigned = {DataType::Kind::unsigned_integer, 8};
// The length of those arrays. At 4 KiB each, they fit on the stack and in the first-level cache.
inline constexpr std::size_t kNumberBatch = 512;

// NumPy's astype(). Integers wrap around, and fractions are truncated. A floating-point number that
// is out of an integer's range gives the same result as on x86.
void cast_numbers(const NumberType& from_type, const void* from, const NumberType& to_type,
                  void* to, std::size_t count);

double round_to_half(double value);

// The nearest floating-point number of `size` bytes. Rounding after one operation on doubles gives
// exactly the result of that operation in the narrower type.
inline double round_to(std::size_t size, double value) {
  if (size == 8) return value;
  return size == 4 ? static_cast<float>(value) : round_to_half(value);
}

}  // namespace headrace
