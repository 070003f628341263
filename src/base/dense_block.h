// Converts between boxes and ranges of consecutive positions in a dense array.
#pragma once

#include <cstdint>

#include "base/box.h"
#include "base/function_ref.h"

namespace headrace {

// An array without gaps, such as a decoded chunk, with its axes in any order. A *position* is the
// index of a value in memory, so `strides` are in values.
class DenseBlock {
 public:
  DenseBlock(const Dims& shape, const Dims& strides);

  // Cuts the positions [first, last) into boxes, at most two for each axis.
  void for_each_box(std::int64_t first, std::int64_t last,
                    FunctionRef<void(const Box&)> visit) const;

  // The first position at or after `from` whose coordinates are lo + k * step, below hi, on every
  // axis of `box`. The block's volume if there is none.
  std::int64_t next_within(const Box& box, const Dims& step, std::int64_t from) const;

 private:
  Dims shape_;
  Dims strides_;
  Dims order_;  // The axes that are longer than one, slowest first.
  std::int64_t volume_;
};

}  // namespace headrace
