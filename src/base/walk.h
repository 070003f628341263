#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/box.h"

namespace headrace {

// Iterates over the cells of a box, lazily and in C order, in nested levels such as shards and then
// chunks. The first level is a grid over the window's array. Each later level cuts every cell of
// the level before it, starting from that cell's corner. The cell sizes are in the array's
// coordinates, and the boxes that it yields are in job coordinates.
//
// Invariants:
// - It yields the cells of the last level, clipped to their parents and to the box. They are never
//   empty and never overlap.
// - All cells within one parent come before any of the next, so a shard is finished in one go.
// - Each value of the box is either in one yielded cell or counted once by take_skipped().
// - Its memory does not depend on the number of cells.
class Walk {
 public:
  // Says whether a box may hold work. False positives are fine. It must be monotonic: if it is true
  // for a box, it is true for every box that contains it.
  using Wanted = std::function<bool(const Box&)>;

  // Unwanted cells of the first level are skipped by binary search, so sparse arrays are cheap.
  Walk(const Box& box, const Window& window, const std::vector<Dims>& levels, Wanted wanted = {});
  // Yields `box` uncut.
  static Walk whole(const Box& box) { return {box, Window::at(Dims(box.rank(), 0)), {box.hi}}; }
  // Yields what `next` gives until that returns false, for cells that lie on no single grid. It
  // counts nothing as skipped.
  explicit Walk(std::function<bool(Box&)> next) : next_(std::move(next)) {}

  // Sets `cell` to the next cell. Returns false at the end, and from then on.
  bool next(Box& cell);
  // The number of values that have been skipped since the last call.
  std::int64_t take_skipped();

 private:
  struct Level {
    Dims size;
    Dims corner;  // Of the current cell, in the array.
    Box cell;
  };

  const Box& parent(int level) const { return level == 0 ? box_ : levels_[level - 1].cell; }
  // On one axis, moves a level to the cell that holds job coordinate `j`.
  void enter(int level, int axis, std::int64_t j);
  // The same, but it skips unwanted cells. False if the parent has no further cell on this axis.
  bool seek(int level, int axis, std::int64_t j);

  std::function<bool(Box&)> next_;
  Box box_;
  Window window_;
  std::vector<Level> levels_;
  Wanted wanted_;
  bool started_ = false;
  bool ended_ = false;
  std::int64_t skipped_ = 0;
};

}  // namespace headrace
