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

  bool floating() const { return kind == DataType::Kind::floating; }
  NumberType native() const { return {kind, size}; }
};

// The filters compute in arrays of these, kNumberBatch long.
inline constexpr NumberType kDouble = {DataType::Kind::floating, 8};
inline constexpr NumberType kUnsigned = {DataType::Kind::unsigned_integer, 8};
inline constexpr std::size_t kNumberBatch = 512;

// NumPy's astype(). Integers wrap around, and fractions are cut off. A number that no integer holds
// becomes what it does on x86.
void cast_numbers(const NumberType& from_type, const void* from, const NumberType& to_type,
                  void* to, std::size_t count);

double round_to_half(double value);

// The nearest floating-point number of `size` bytes. After one operation on doubles, that is just
// what the same operation gives in the narrower type.
inline double round_to(std::size_t size, double value) {
  if (size == 8) return value;
  return size == 4 ? static_cast<float>(value) : round_to_half(value);
}

}  // namespace headrace
