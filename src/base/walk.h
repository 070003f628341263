#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/box.h"

namespace headrace {

// Cuts a box into cells, lazily and in C order. Each level cuts the cells of the one before,
// starting from their corner; the first is a grid over the window's array.
class Walk {
 public:
  // Says whether a box may hold work. It may err towards true, but must be true for every box
  // around one for which it is true.
  using Wanted = std::function<bool(const Box&)>;

  // Unwanted cells of the first level are passed over, any number in logarithmic time.
  Walk(const Box& box, const Window& window, const std::vector<Dims>& levels, Wanted wanted = {});
  // Yields `box` uncut.
  static Walk whole(const Box& box) { return {box, Window::at(Dims(box.rank(), 0)), {box.hi}}; }

  // False at the end, and from then on.
  bool next(Box& cell);
  // The volume that has been passed over since the last call.
  std::int64_t take_skipped();

 private:
  struct Level {
    Dims size;
    Dims corner;  // Of the current cell, in the array.
    Box cell;
  };

  const Box& parent(int level) const { return level == 0 ? box_ : levels_[level - 1].cell; }
  void enter(int level, int axis, std::int64_t j);
  bool seek(int level, int axis, std::int64_t j);

  Box box_;
  Window window_;
  std::vector<Level> levels_;
  Wanted wanted_;
  bool started_ = false;
  bool ended_;
  std::int64_t skipped_ = 0;
};

}  // namespace headrace
