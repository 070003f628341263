#include "base/dense_block.h"

namespace headrace {

DenseBlock::DenseBlock(const Dims& shape, const Dims& strides)
    : shape_(shape), strides_(strides), volume_(shape.product()) {
  for (const std::int64_t axis : slowest_first(strides)) {
    if (shape[static_cast<int>(axis)] > 1) order_.push_back(axis);
  }
}

void DenseBlock::for_each_box(std::int64_t first, std::int64_t last,
                              FunctionRef<void(const Box&)> visit) const {
  if (first == 0 && last == volume_) return visit(Box::of(shape_));
  while (first < last) {
    // The box extends along the slowest axis on which `first` is at a boundary and a whole step
    // fits.
    Box box = Box::of(shape_);
    std::int64_t rest = first;
    for (const std::int64_t index : order_) {
      const auto axis = static_cast<int>(index);
      box.lo[axis] = rest / strides_[axis];
      rest %= strides_[axis];
      const std::int64_t count =
          rest > 0 ? 0 : std::min((last - first) / strides_[axis], shape_[axis] - box.lo[axis]);
      box.hi[axis] = box.lo[axis] + std::max<std::int64_t>(count, 1);
      first += count * strides_[axis];
      if (count > 0) break;
    }
    visit(box);
  }
}

std::int64_t DenseBlock::next_within(const Box& box, const Dims& step, std::int64_t from) const {
  if (from >= volume_) return volume_;
  // Follow `from` while it is within the box, noting the last axis that could still go up.
  int raised = -1;
  std::int64_t result = volume_;
  std::int64_t rest = from;
  for (int i = 0; i < order_.rank(); ++i) {
    const auto axis = static_cast<int>(order_[i]);
    const std::int64_t at = rest / strides_[axis];
    const std::int64_t lo = box.lo[axis];
    const std::int64_t above = at < lo ? lo : at + step[axis] - (at - lo) % step[axis];
    if (above < box.hi[axis]) {
      raised = i;
      result = from - rest + above * strides_[axis];
    }
    if (at < lo || at >= box.hi[axis] || above != at + step[axis]) {
      if (raised < 0) return volume_;
      for (int later = raised + 1; later < order_.rank(); ++later) {
        const auto faster = static_cast<int>(order_[later]);
        result += box.lo[faster] * strides_[faster];
      }
      return result;
    }
    rest %= strides_[axis];
  }
  return from;
}

}  // namespace headrace
