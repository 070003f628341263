// Changes the type and the encoding of values as they are read from a view.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "base/box.h"
#include "base/function_ref.h"
#include "format/metadata.h"
#include "kernel/values.h"

namespace headrace {

// A value v becomes v * scale + offset, as the type `to`. Both types are booleans or real numbers,
// or else both are complex. A result that the type cannot hold is an error, so nothing wraps
// around.
struct Conversion {
  // How a fraction becomes an integer.
  enum class Rounding {
    truncate,
    nearest,
    exact,  // It is an error.
  };

  DataType from;
  DataType to;
  double scale = 1;
  double offset = 0;
  // The scale and the offset again, if they and both types are integers. Doubles would round times.
  std::optional<std::array<std::int64_t, 2>> integer_scaling = {};
  Rounding rounding = Rounding::truncate;
  // Whether rounding to a floating type is an error too, as it is for times.
  bool keeps_precision = false;
  // If there is a `marker`, NaN and the `missing` values become that, and no other value may. A
  // boolean can hold none of them.
  std::vector<Fill> missing = {};
  std::optional<Fill> marker = {};

  // Converts `count` dense values. Returns how many come before the first that does not fit.
  std::size_t apply(const std::byte* in, std::byte* out, std::size_t count) const;
  // Returns nothing if the value does not fit.
  std::optional<Fill> apply(const Fill& value) const;
  // Throws ErrorKind::overflow for this value of the array with this name.
  [[noreturn]] void refuse(const std::byte* value, const std::string& array) const;
  bool is_identity() const;
  // Differs between conversions that give different results.
  std::uint64_t fingerprint() const;
};

// Whether a Conversion of numbers exists between these types.
bool is_convertible(const DataType& from, const DataType& to);
// Whether both are strings of a fixed length, and a Conversion can pad the one to the other.
bool is_paddable(const DataType& from, const DataType& to);

// The size of a buffer for for_each_block(). It fits on a stack, and in a core's cache.
inline constexpr std::size_t kBlockSize = 128 * kKiB;

// Cuts a box into blocks of at most `max_values`, and copies each to `buffer`: dense, in C order
// and in the machine's byte order. Then it calls `visit`.
void for_each_block(const Box& box, const Values& values, const DataType& type,
                    std::size_t max_values, std::byte* buffer,
                    FunctionRef<void(const Box& block)> visit);

}  // namespace headrace
