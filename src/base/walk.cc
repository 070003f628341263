#include "base/walk.h"

#include <utility>

namespace headrace {

Walk::Walk(const Box& box, const Window& window, const std::vector<Dims>& levels, Wanted wanted)
    : box_(box), window_(window), wanted_(std::move(wanted)), ended_(box.empty()) {
  HEADRACE_ASSERT(box.rank() > 0 && !levels.empty());
  levels_.reserve(levels.size());
  for (const Dims& size : levels) levels_.push_back({size, size, box});
}

bool Walk::next(Box& cell) {
  if (next_) return next_(cell);
  if (ended_) return false;
  // Counts like a number with one digit for each axis of each level. It advances the last digit,
  // carries to the one before when a digit runs out, and resets those after the one that advanced.
  const int digits = static_cast<int>(levels_.size()) * box_.rank();
  bool entering = !std::exchange(started_, true);
  int digit = entering ? 0 : digits - 1;
  while (digit >= 0 && digit < digits) {
    const int level = digit / box_.rank();
    const int axis = digit % box_.rank();
    const std::int64_t from = entering ? parent(level).lo[axis] : levels_[level].cell.hi[axis];
    entering = seek(level, axis, from);
    digit += entering ? 1 : -1;
  }
  ended_ = digit < 0;
  cell = levels_.back().cell;
  return !ended_;
}

std::int64_t Walk::take_skipped() { return std::exchange(skipped_, 0); }

void Walk::enter(int level, int axis, std::int64_t j) {
  Level& at = levels_[level];
  const std::int64_t anchor = level == 0 ? 0 : levels_[level - 1].corner[axis];
  const std::int64_t size = at.size[axis];
  const std::int64_t corner = anchor + (window_.position(axis, j) - anchor) / size * size;
  at.corner[axis] = corner;
  at.cell.lo[axis] = std::max(parent(level).lo[axis], window_.first_from(axis, corner));
  at.cell.hi[axis] = std::min(parent(level).hi[axis], window_.first_from(axis, corner + size));
}

bool Walk::seek(int level, int axis, std::int64_t j) {
  const std::int64_t end = parent(level).hi[axis];
  if (j >= end) return false;
  enter(level, axis, j);
  if (level > 0 || !wanted_) return true;

  // The probe is the current cell on the axes up to this one, and the whole box on the later ones.
  // If that is unwanted, its end is moved along this axis to find the first wanted coordinate.
  Box probe = box_;
  for (int before = 0; before <= axis; ++before) {
    probe.lo[before] = levels_[0].cell.lo[before];
    probe.hi[before] = levels_[0].cell.hi[before];
  }
  const auto wanted_before = [&](std::int64_t stop) {
    probe.hi[axis] = stop;
    return wanted_(probe);
  };
  std::int64_t unwanted = probe.hi[axis];
  if (wanted_before(unwanted)) return true;
  const bool found = unwanted < end && wanted_before(end);
  if (found) {
    for (std::int64_t wanted = end; wanted - unwanted > 1;) {
      const std::int64_t middle = unwanted + (wanted - unwanted) / 2;
      if (wanted_before(middle)) {
        wanted = middle;
      } else {
        unwanted = middle;
      }
    }
    enter(level, axis, unwanted);
  }
  probe.hi[axis] = found ? levels_[0].cell.lo[axis] : end;
  skipped_ += probe.volume();
  return found;
}

}  // namespace headrace
