// Turns a user's selections and views into a job's regions and values. A job has every axis that
// its source or its target has, and at least one.
#pragma once

#include <vector>

#include "engine/array_region.h"
#include "headrace/selection.h"
#include "kernel/values.h"

namespace headrace {

// What a selection takes along one axis, with negative and missing bounds resolved.
struct AxisRange {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
  bool dropped = false;
};

// Returns a range for each axis. Throws ErrorKind::out_of_range for an index outside the shape.
std::vector<AxisRange> resolve(const Selection& selection, const Shape& shape);

// A region, and which of its axes the user does not see because a single index selected them.
struct SelectedRegion {
  // Throws ErrorKind::out_of_range for an index outside the array.
  SelectedRegion(const ArrayRegion& array, const Selection& selection);
  // The box of this shape at this offset, which must lie within the array.
  SelectedRegion(const ArrayRegion& array, const Shape& offset, const Shape& shape);

  // Without the axes that single indexes drop.
  Shape shape() const;
  std::vector<int> kept_axes() const;

  ArrayRegion region;
  std::vector<bool> dropped;  // For each axis of the region.
};

// Inserts axes into two selections of the same shape until their regions have the same axes.
void align(SelectedRegion& a, SelectedRegion& b);

// Throws ErrorKind::invalid_argument unless the selection has this type and shape.
void require_same_values(const DataType& type, const Shape& shape, const SelectedRegion& selected);

// The view's own strides, or those of C order. Throws if they or its shape are not valid.
template <typename Void>
Dims strides_of(const BasicView<Void>& view);

// A view with the selection's shape, with strides for each axis of its region.
Values values_of(const View& view, const SelectedRegion& selected);
MutableValues values_of(const MutableView& view, const SelectedRegion& selected);

// The part of `view` that `selection` picks.
View select(const View& view, const Selection& selection);

}  // namespace headrace
