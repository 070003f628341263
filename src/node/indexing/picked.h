#pragma once

#include "engine/read.h"
#include "node/indexing/points.h"

namespace headrace {

// What a pick selects of an array: a region around it all, and the points within that.
class Picked {
 public:
  // The shape of the result. Throws for picks that do not fit the array.
  static Shape checked_shape(const Region& array, const Picks& picks);
  // What it holds for each position in a list.
  static constexpr std::size_t kMemoryForAPoint = sizeof(Points::Point);

  // The picks have been checked, and select something. `strides` are those of the caller's values,
  // in bytes for each axis of the result.
  Picked(const Region& array, const Picks& picks, const Shape& strides, Call& call);
  Picked(const Picked&) = delete;
  Picked& operator=(const Picked&) = delete;

  const Region& region() const { return region_; }
  std::uint64_t memory() const;
  // Boxes that hold all picked values, and touch no chunk without one.
  ReadRequest request() const;
  // Whether any picked value lies in `box`.
  bool touches(const Box& box) const;

  // These copy the picked values in `box` between the caller's, from their start, and the array's,
  // from the corner of the box. `characters` keeps those of strings, and is null otherwise.
  void take_from(const Box& box, const Values& stored, const MutableValues& result,
                 StringArena* characters) const;
  void put_into(const Box& box, const MutableValues& stored, const Values& given) const;

 private:
  class Mover;
  // One axis of the result: a slice of the array's `axis`, or else points.
  struct Level {
    int axis = 0;
    const Points* points = nullptr;
    std::int64_t stride = 0;
  };

  Region region_;
  std::vector<Points> points_;
  std::vector<Level> levels_;
};

}  // namespace headrace
