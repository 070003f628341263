// Downsamples by two, from one level of a pyramid to the next.
#pragma once

#include <cstddef>
#include <vector>

#include "base/dims.h"
#include "headrace/data_type.h"
#include "kernel/values.h"

namespace headrace {

// Which axes are halved, and how neighbouring values are combined.
//
// Both rules leave out missing values: those in `missing`, and NaN. Where all are missing, the
// result is the first of them. A mean that equals one of `missing` moves to the next number.
struct Halving {
  enum class Rule {
    mean,  // Integers are rounded to the nearest, with ties to even.
    mode,  // The most frequent value. A tie goes to the smallest.
  };

  // The shape of the result. At an odd edge, the last result is made from fewer values.
  Dims halved(const Dims& shape) const {
    return each_axis(shape.rank(), [&](int a) { return (shape[a] + factors[a] - 1) / factors[a]; });
  }

  Dims factors;  // One or two on each axis, and two on at most three.
  Rule rule = Rule::mean;
  // The values that mark missing data, one after another, in the machine's byte order.
  std::vector<std::byte> missing = {};
  bool as_unsigned = false;  // Whether signed integers stand for unsigned ones, as in NetCDF.
};

// Booleans, integers and floats of any size. The mean of booleans is their mode.
bool can_halve(const DataType& type);

// Reduces a box of this shape. Both sides are in the machine's byte order and have adjacent values
// along the last axis; each may be split into byte planes. It allocates nothing.
void halve(const MutableValues& to, const Values& from, const Dims& shape, const Halving& halving,
           const DataType& type);

}  // namespace headrace
