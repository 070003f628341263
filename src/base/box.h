// Boxes, and how they map to an array.
//
// A job moves the values numbered [0, count) on each axis. Its boxes are in these *job
// coordinates*. The source and the target each have a Window that maps them to positions in their
// own array.
#pragma once

#include <cstdint>

#include "base/bytes.h"
#include "base/dims.h"

namespace headrace {

// [lo, hi) on each axis.
struct Box {
  static Box of(const Dims& shape) { return {Dims(shape.rank(), 0), shape}; }

  int rank() const { return lo.rank(); }
  std::int64_t extent(int axis) const { return hi[axis] - lo[axis]; }
  Dims shape() const {
    return each_axis(rank(), [&](int axis) { return extent(axis); });
  }
  bool empty() const {
    for (int axis = 0; axis < rank(); ++axis) {
      if (hi[axis] <= lo[axis]) return true;
    }
    return false;
  }
  std::int64_t volume() const { return empty() ? 0 : shape().product(); }
  void clip(const Box& other) {
    for (int axis = 0; axis < rank(); ++axis) {
      lo[axis] = std::max(lo[axis], other.lo[axis]);
      hi[axis] = std::min(hi[axis], other.hi[axis]);
    }
  }

  friend bool operator==(const Box&, const Box&) = default;

  Dims lo;
  Dims hi;
};

// Job coordinate j is the array's position start + j * step.
struct Window {
  static Window at(const Dims& start) { return {start, Dims(start.rank(), 1)}; }

  std::int64_t position(int axis, std::int64_t j) const { return start[axis] + j * step[axis]; }
  // The first job coordinate at or after `position`.
  std::int64_t first_from(int axis, std::int64_t position) const {
    const std::int64_t distance = std::max<std::int64_t>(position - start[axis], 0);
    return step[axis] == 1 ? distance : ceil_div(distance, step[axis]);
  }

  // Divides the array into a grid of cells of this size, such as chunks. Returns the box of grid
  // positions from the first to the last cell that `box` touches.
  Box cells(const Box& box, const Dims& size) const {
    return {each_axis(box.rank(), [&](int a) { return position(a, box.lo[a]) / size[a]; }),
            each_axis(box.rank(), [&](int a) { return position(a, box.hi[a] - 1) / size[a] + 1; })};
  }
  // The part of `box` that lies in one cell.
  Box in_cell(Box box, const Dims& cell, const Dims& size) const {
    for (int axis = 0; axis < box.rank(); ++axis) {
      box.lo[axis] = std::max(box.lo[axis], first_from(axis, cell[axis] * size[axis]));
      box.hi[axis] = std::min(box.hi[axis], first_from(axis, (cell[axis] + 1) * size[axis]));
    }
    return box;
  }
  // How many cells hold a value of `box`. A step that is longer than a cell skips some.
  std::int64_t count_cells(const Box& box, const Dims& size) const {
    if (box.empty()) return 0;
    const Box span = cells(box, size);
    return each_axis(box.rank(), [&](int a) { return std::min(span.extent(a), box.extent(a)); })
        .product();
  }

  // Calls visit(part, cell) in C order for each cell that holds a value of `box`.
  template <typename Visit>
  void for_each_cell(const Box& box, const Dims& size, const Visit& visit) const {
    if (box.empty()) return;
    Box part = box;
    Dims cell(box.rank(), 0);
    const auto enter = [&](int axis, std::int64_t j) {
      cell[axis] = size[axis] == 1 ? position(axis, j) : position(axis, j) / size[axis];
      part.lo[axis] = j;
      part.hi[axis] = std::min(box.hi[axis], first_from(axis, (cell[axis] + 1) * size[axis]));
    };
    for (int axis = -1;;) {
      while (++axis < box.rank()) enter(axis, box.lo[axis]);
      visit(static_cast<const Box&>(part), static_cast<const Dims&>(cell));
      axis = box.rank() - 1;
      while (axis >= 0 && part.hi[axis] == box.hi[axis]) --axis;
      if (axis < 0) return;
      enter(axis, part.hi[axis]);
    }
  }

  Dims start;
  Dims step;
};

}  // namespace headrace
