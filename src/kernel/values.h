// Loops over boxes of values in memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "base/dims.h"
#include "base/function_ref.h"
#include "headrace/data_type.h"

namespace headrace {

// Where the values of a box lie. They are either whole, or split into byte planes as blosc's
// shuffle leaves them: then byte k of each value lies in planes[k].
template <typename Byte>
struct Strided {
  // The bytes in a complex128, the widest number.
  static constexpr std::size_t kMaxPlanes = 16;

  std::array<Byte*, kMaxPlanes> planes;  // Whole values use only the first.
  bool split = false;
  bool swapped = false;     // In the other byte order than the machine's.
  std::int64_t offset = 0;  // Of the box's first value, in bytes.
  Dims strides;             // In bytes.
};

using Values = Strided<const std::byte>;
using MutableValues = Strided<std::byte>;

// Transposes, swaps, splits and joins as the two sides require. They must not overlap.
void copy_values(const MutableValues& to, const Values& from, const Dims& shape,
                 const DataType& type);

// Visits whole values in any order.
void for_each_value(const MutableValues& values, const Dims& shape,
                    FunctionRef<void(std::byte*)> visit);

// One value, in the machine's byte order, at every position of any box of this rank.
Values repeated(const std::byte* value, int rank);

// Whether `data` consists only of copies of `value`.
bool repeats(Bytes data, Bytes value);

// The index of the first value that differs between two dense runs, or their length if none does.
// Values are equal if their bits or their characters are, or if both are NaN.
std::size_t first_difference(Bytes a, Bytes b, const DataType& type);

}  // namespace headrace
