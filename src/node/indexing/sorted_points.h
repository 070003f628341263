#pragma once

#include <span>
#include <vector>

#include "engine/array_region.h"
#include "headrace/pick.h"

namespace headrace {

// The points that make up one axis of a pick's result. Each has a position on one or more axes of
// the array. They are sorted into storage order: by object, by chunk, and then by offset in the
// chunk. That order rises with each coordinate, so the points in a box lie between those at its two
// corners. Coordinates are relative to a region, which must have step one on those axes.
class SortedPoints {
 public:
  struct List {
    int axis;
    Indices indices;  // Within the array.
  };
  struct Point {
    std::int64_t object;
    std::uint64_t offset;  // Its offset in the decoded object, in values.
    std::int64_t number;   // Its position in the caller's lists.

    friend auto operator<=>(const Point&, const Point&) = default;
  };
  using Range = std::span<const Point>;

  // The region and the indices must outlive this object.
  SortedPoints(const ArrayRegion& region, std::vector<List> lists, Call& call);

  const std::vector<List>& lists() const { return lists_; }
  Range all() const { return points_; }
  std::int64_t coordinate(const List& list, const Point& point) const {
    const std::int64_t index = list.indices[point.number];
    return (index < 0 ? index + region_->grid.shape[list.axis] : index) -
           region_->window.start[list.axis];
  }

  // Returns a range that includes all points in `box`. With several axes it may include others too.
  Range range_around(const Box& box) const;
  bool lies_in(const Point& point, const Box& box) const;
  // Removes from the start of `rest` a run of points whose reads are best coalesced, and sets the
  // axes of `box` that have lists to the run's bounds.
  void take_run(Range& rest, Box& box) const;

 private:
  template <typename Coordinate>
  Point locate(const Coordinate& coordinate) const;
  bool continues(const Point& last, const Point& next) const;

  const ArrayRegion* region_;
  std::vector<List> lists_;
  std::vector<Point> points_;
  // The list whose axis varies slowest within a chunk.
  std::size_t slowest_ = 0;
  // The largest gap along that axis that a run may span, and so decode needlessly.
  std::int64_t max_gap_ = 0;
};

}  // namespace headrace
