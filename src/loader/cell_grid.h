#pragma once

#include <optional>
#include <vector>

#include "loader/field_layout.h"

namespace headrace::loading {

// Divides a field's arrays into *cells*, the units in which decoded values are kept for patches
// that share chunks. A cell is one chunk long on each axis of the sample grid, and whole on the
// others. Its values are held densely, in C order. Cells are numbered in the same way as samples.
//
// In a view, cells follow the chunks of the stored arrays, even where a selection or a join has
// shifted those.
class CellGrid {
 public:
  // Empty if each chunk holds only whole patches of one chunk group, so that cells would not help.
  static std::optional<CellGrid> if_patches_cross_chunks(const FieldLayout& layout,
                                                         const SampleIndex& samples);

  std::int64_t count() const { return cells_.size(); }
  // The extents of the largest cell.
  const Dims& max_extents() const { return max_extents_; }
  // The most cells that a box with these extents touches.
  std::int64_t max_cells_in(const Dims& extents) const;
  std::uint64_t memory() const;

  // Visits the numbers of the cells that a box of a store's array touches, in ascending order.
  void for_each_cell(std::size_t store, const Box& box,
                     FunctionRef<void(std::int64_t)> visit) const;
  std::size_t store_of(std::int64_t cell) const { return cells_.store_of(cell); }
  Box box_of(std::int64_t cell) const;

 private:
  // A stretch of an axis in which the cuts between cells are evenly spaced.
  struct Run {
    std::int64_t start;
    std::int64_t end;
    std::int64_t size;
    std::int64_t phase;  // How much of its first cell lies before `start`, and so is cut off.
    std::int64_t first_cell;

    std::int64_t cell_at(std::int64_t position) const {
      return first_cell + (position - start + phase) / size;
    }
  };
  using Runs = std::vector<Run>;

  explicit CellGrid(const FieldLayout& layout);
  static Runs runs_along(const ArrayRegion& region, int axis);
  const Runs& runs(std::size_t store, int i) const { return runs_[store * axes_.rank() + i]; }

  Dims axes_;  // The arrays' axes that are cut.
  Dims max_extents_;
  Dims min_sizes_;          // For each of axes_, the smallest Run::size.
  Dims max_runs_;           // And the most runs.
  std::vector<Runs> runs_;  // For each store and each of axes_.
  SampleIndex cells_;
};

}  // namespace headrace::loading
