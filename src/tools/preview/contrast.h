#pragma once

#include <cstddef>
#include <span>

namespace headrace::previewing {

// The values that are drawn black and at full brightness.
struct Contrast {
  // What of() holds.
  static constexpr std::size_t kMemory = std::size_t{1} << 19;

  // From percentiles of the finite values. Where most are one value, from those of the others.
  static Contrast of(std::span<const double> values);

  // From zero to one. NaN is black, and a constant other than zero is grey.
  double brightness(double value) const;

  double low = 0;
  double high = 0;
};

}  // namespace headrace::previewing
