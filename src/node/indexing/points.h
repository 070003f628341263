#pragma once

#include <span>
#include <vector>

#include "engine/region.h"
#include "headrace/pick.h"

namespace headrace {

// Positions on one or more axes, which make one axis of a pick's result, sorted into the order in
// which they are stored. It speaks in the coordinates of a region that has no steps on those axes.
class Points {
 public:
  struct List {
    int axis;
    Indices indices;  // Within the array.
  };
  struct Point {
    std::int64_t object;
    std::uint64_t place;  // In the object: by chunk, and then within that.
    std::int64_t number;  // In the lists.

    friend auto operator<=>(const Point&, const Point&) = default;
  };
  using Range = std::span<const Point>;

  // It borrows the region and the indices.
  Points(const Region& region, std::vector<List> lists, Call& call);

  const std::vector<List>& lists() const { return lists_; }
  Range all() const { return points_; }
  std::int64_t coordinate(const List& list, const Point& point) const {
    const std::int64_t index = list.indices[point.number];
    return (index < 0 ? index + region_->grid.shape[list.axis] : index) -
           region_->window.start[list.axis];
  }

  // All that lie in `box` on these axes. With several axes there may be others between them.
  Range near(const Box& box) const;
  bool lies_in(const Point& point, const Box& box) const;
  // Takes from `rest` as many as are best read together, and sets these axes of `box` around them.
  void take_run(Range& rest, Box& box) const;

 private:
  template <typename Coordinate>
  Point locate(const Coordinate& coordinate) const;
  bool continues(const Point& last, const Point& next) const;

  const Region* region_;
  std::vector<List> lists_;
  std::vector<Point> points_;
  std::size_t slowest_ = 0;      // The list whose axis is the slowest within a chunk,
  std::int64_t widest_gap_ = 0;  // and the most along it that is decoded for nothing.
};

}  // namespace headrace
