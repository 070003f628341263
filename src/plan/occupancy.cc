#include "plan/occupancy.h"

#include <algorithm>

#include "base/dense_block.h"

namespace headrace {

Occupancy::Occupancy(const Dims& objects, std::size_t capacity)
    : complete_(true),
      capacity_(std::max<std::size_t>(capacity, 2)),
      extents_(objects),
      shifts_(objects.rank(), 0) {}

void Occupancy::add(const Dims& position) {
  if (cells_.size() == capacity_) {
    // Freeing half of the capacity keeps this rare.
    sort_cells();
    while (cells_.size() > capacity_ / 2) {
      coarsen();
      sort_cells();
    }
  }
  std::int64_t cell = 0;
  for (int axis = 0; axis < position.rank(); ++axis) {
    cell = cell * extents_[axis] + (position[axis] >> shifts_[axis]);
  }
  cells_.push_back(cell);
}

void Occupancy::seal() {
  sort_cells();
  // If every cell is occupied, the set can rule nothing out, so its memory is freed.
  if (std::ssize(cells_) == extents_.product()) *this = Occupancy();
}

Occupancy Occupancy::full() {
  Occupancy occupancy;
  occupancy.full_ = true;
  return occupancy;
}

bool Occupancy::is_stored(const Dims& position) const {
  return full_ || (!cells_.empty() && shifts_ == Dims(shifts_.rank(), 0) &&
                   std::ranges::binary_search(cells_, dot(position, c_strides(extents_))));
}

bool Occupancy::may_have_any(const Box& positions) const {
  if (!is_complete()) return true;
  const int rank = extents_.rank();
  const Box box = {
      each_axis(rank, [&](int a) { return positions.lo[a] >> shifts_[a]; }),
      each_axis(rank, [&](int a) { return ((positions.hi[a] - 1) >> shifts_[a]) + 1; })};
  const DenseBlock grid(extents_, c_strides(extents_));
  const Dims every(rank, 1);
  // Intersects two sorted sequences, the cells in the box and the stored cells, by advancing each
  // to the other's position in turn.
  auto stored = cells_.begin();
  for (std::int64_t wanted = grid.next_within(box, every, 0);;) {
    stored = std::lower_bound(stored, cells_.end(), wanted);
    if (stored == cells_.end()) return false;
    wanted = grid.next_within(box, every, *stored);
    if (wanted == *stored) return true;
  }
}

void Occupancy::sort_cells() {
  std::ranges::sort(cells_);
  cells_.erase(std::unique(cells_.begin(), cells_.end()), cells_.end());
}

void Occupancy::coarsen() {
  const Dims before = extents_;
  const auto longest = static_cast<int>(std::ranges::max_element(extents_) - extents_.begin());
  extents_[longest] = ceil_div<std::int64_t>(extents_[longest], 2);
  ++shifts_[longest];
  const Dims strides = c_strides(extents_);
  for (std::int64_t& cell : cells_) {
    Dims position = unravel(cell, before);
    position[longest] /= 2;
    cell = dot(position, strides);
  }
}

}  // namespace headrace
