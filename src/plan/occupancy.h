#pragma once

#include <cstdint>
#include <vector>

#include "base/box.h"

namespace headrace {

// A set that says which objects of an array are stored, so that a job can skip the absent ones
// without asking the store.
//
// Its memory is bounded. It records *cells*, which start as single objects. When there are too
// many, it doubles the cells along the grid's longest axis, so that neighbours share one. It may
// therefore report an absent object as possibly stored, but never a stored object as absent.
class Occupancy {
 public:
  // Knows nothing, so any object may be stored.
  Occupancy() = default;
  // An empty set for a grid with this many objects along each axis. It holds up to `capacity`
  // cells.
  Occupancy(const Dims& objects, std::size_t capacity);

  // Records that the object at this grid position is stored.
  void add(const Dims& position);
  // Must be called after the last add(), and before any query.
  void seal();
  // For a listing that may have missed objects: those that were not added may be stored too.
  void mark_incomplete() { complete_ = false; }
  // For a region of which each object is known to be stored.
  static Occupancy full();

  // Whether the set can rule out objects. If not, may_have_any() is always true.
  bool is_complete() const { return complete_; }
  // Whether this object is certainly stored. It is false once cells hold several objects.
  bool is_stored(const Dims& position) const;
  // Whether any object in this box of grid positions may be stored.
  bool may_have_any(const Box& positions) const;
  std::size_t memory() const { return cells_.capacity() * sizeof(std::int64_t); }

 private:
  void sort_cells();
  void coarsen();

  bool complete_ = false;
  bool full_ = false;
  std::size_t capacity_ = 0;
  Dims extents_;                     // Cells along each axis.
  Dims shifts_;                      // A cell has 2^shift objects along the axis.
  std::vector<std::int64_t> cells_;  // Their numbers in C order.
};

}  // namespace headrace
