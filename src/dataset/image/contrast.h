// Automatic contrast: chooses the range of values that is mapped to brightness.
#pragma once

#include <cstddef>
#include <span>

namespace headrace {

// The values that are drawn black and at full brightness.
struct Contrast {
  // The memory that from_values() uses for its sample of up to 65,536 values. A larger sample would
  // give more exact percentiles, and take longer to sort.
  static constexpr std::size_t kMemory = std::size_t{1} << 19;

  // Takes the range from percentiles of the finite values. If most have the same value, as the
  // background of a sparse image does, it takes the percentiles of the others and extends the range
  // to include that value.
  static Contrast from_values(std::span<const double> values);

  // Returns a brightness from zero to one. NaN is black, and a constant image other than zero is
  // grey.
  double brightness(double value) const;

  double low = 0;
  double high = 0;
};

}  // namespace headrace
