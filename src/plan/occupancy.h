#pragma once

#include <cstdint>
#include <vector>

#include "base/box.h"

namespace headrace {

// Which objects of an array are stored, in bounded memory: when there are too many to note each,
// neighbours share a note. So it may take an absent object for stored, but never the reverse.
class Occupancy {
 public:
  // Knows nothing, so any object may be stored.
  Occupancy() = default;
  // Empty so far, for a grid with this many objects along each axis.
  Occupancy(const Dims& objects, std::size_t capacity);

  void add(const Dims& position);
  // Call it after the last add().
  void seal();
  // Objects that were not added may be stored all the same.
  void doubt_absence() { complete_ = false; }
  // For a region of which each object is known to be stored.
  static Occupancy full();

  // Whether some objects are known to be absent.
  bool known() const { return complete_; }
  // Whether this object was seen. False too where a shared note cannot tell.
  bool has(const Dims& position) const;
  // Whether any object in this box of grid positions may be stored.
  bool any(const Box& positions) const;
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
