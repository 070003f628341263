// Between boxes and runs of consecutive positions in a dense block.
#pragma once

#include <cstdint>

#include "base/box.h"
#include "base/function_ref.h"

namespace headrace {

// A dense block, with its axes of extent one left out and the others ordered slowest first.
class DenseBlock {
 public:
  DenseBlock(const Dims& shape, const Dims& strides);

  // Cuts the run [first, last) into at most two boxes for each axis.
  void for_each_box(std::int64_t first, std::int64_t last,
                    FunctionRef<void(const Box&)> visit) const;

  // The first position at or after `from` whose coordinates are lo + k * step, below hi, on every
  // axis of `box`. The block's volume if there is none.
  std::int64_t next_within(const Box& box, const Dims& step, std::int64_t from) const;

 private:
  Dims shape_;
  Dims strides_;
  Dims order_;
  std::int64_t volume_;
};

}  // namespace headrace
