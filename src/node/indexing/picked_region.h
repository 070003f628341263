// Point indexing: reading and writing what lists of indices select, as oindex and vindex do.
//
// The picks are described as a region, which the engine can read and write, and as sets of points
// in it. Outer indexing has one set for each list. Pointwise indexing has one set for all lists
// together. The engine delivers boxes of the region, and ValueCopier moves the picked values of
// each box to or from the caller's memory.
//
// Invariants:
// - On a sliced axis the region is the slice. On an axis with a list it runs from the smallest
//   index to the largest, with step one.
// - Each axis of the result is a slice or a set of points, and a value is picked if it lies in all
//   of them. With pointwise indexing, the points are the first axis of the result.
// - The points are sorted into storage order, so the order of the lists does not scatter the reads.
//   Each point remembers its position in the lists. Equal points stay in that order, so the last of
//   them wins in a write.
// - Only chunks that hold a picked value are decoded or encoded.
// - A PickedRegion does not change after it is made, so workers can use it concurrently.
#pragma once

#include "engine/read.h"
#include "node/indexing/sorted_points.h"

namespace headrace {

// What picks select from an array: their bounding region, and the points within it.
class PickedRegion {
 public:
  // The shape of the result. Throws for picks that do not fit the array.
  static Shape checked_shape(const ArrayRegion& array, const Picks& picks);
  // The bytes of memory that each point takes.
  static constexpr std::size_t kBytesPerPoint = sizeof(SortedPoints::Point);

  // The picks must have passed checked_shape(), select something, and outlive this object.
  // `strides` are those of the caller's values, in bytes for each axis of the result.
  PickedRegion(const ArrayRegion& array, const Picks& picks, const Shape& strides, Call& call);
  PickedRegion(const PickedRegion&) = delete;
  PickedRegion& operator=(const PickedRegion&) = delete;

  const ArrayRegion& region() const { return region_; }
  std::uint64_t memory() const;
  // Requests boxes that cover all picked values, and that touch no chunk without one.
  ReadRequest request() const;
  // Whether any picked value lies in `box`.
  bool touches(const Box& box) const;

  // These copy the picked values in `box` from the array to the caller, and the other way. `stored`
  // starts at the corner of `box`, and `result` and `given` start at the caller's first value.
  // `characters` receives the text of strings, and is null for other types.
  void gather(const Box& box, const Values& stored, const MutableValues& result,
              StringArena* characters) const;
  void scatter(const Box& box, const MutableValues& stored, const Values& given) const;

 private:
  class ValueCopier;
  // One axis of the result: `points`, or if that is null, a slice of the array's `axis`.
  struct ResultAxis {
    int axis = 0;
    const SortedPoints* points = nullptr;
    std::int64_t stride = 0;  // In the caller's values, in bytes.
  };

  ArrayRegion region_;
  std::vector<SortedPoints> points_;
  std::vector<ResultAxis> result_axes_;
};

// Writes `given` into the chunks that hold a picked value, and keeps their other values. Each
// object is written once, and merged again if another writer changed it in between.
void merge_picked(const PickedRegion& picked, const Values& given, JobGroup& jobs);

}  // namespace headrace
