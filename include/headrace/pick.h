// Reading and writing by lists of indices. Only the chunks that hold a picked value are touched.
#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "headrace/array.h"

namespace headrace {

// Positions on one axis, in any order. They may repeat, and negative ones count from the end.
using Indices = std::span<const std::int64_t>;

struct Picks {
  enum class Pairing {
    // Every combination of the lists' positions. The result has an axis for each of the array's.
    outer,
    // The lists have one length, and their n-th positions make one point. The result has an axis
    // for the points, and then one for each slice.
    pointwise,
  };

  // One for each axis of the array, and at least one list.
  std::vector<std::variant<Slice, Indices>> axes;
  Pairing pairing = Pairing::outer;
};

// The views must have the array's type and the result's shape.
Stats read_picked(const Array& array, const Picks& picks, const MutableView& out,
                  const RunOptions& run = {});
// Where a position repeats, its last value is stored.
Stats write_picked(const Array& array, const Picks& picks, const View& values,
                   const RunOptions& run = {});

}  // namespace headrace
