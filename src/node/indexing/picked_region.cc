#include "node/indexing/picked_region.h"

#include "base/strings.h"
#include "engine/selected_region.h"

namespace headrace {
namespace {

// Applies the picks' slices to the array. An axis that has a list is selected whole.
SelectedRegion slices_of(const ArrayRegion& array, const Picks& picks) {
  Selection selection;
  for (const auto& pick : picks.axes) {
    const auto* slice = std::get_if<Slice>(&pick);
    selection.emplace_back(slice != nullptr ? *slice : Slice());
  }
  return {array, selection};
}

}  // namespace

Shape PickedRegion::checked_shape(const ArrayRegion& array, const Picks& picks) {
  const std::string name = array.store->name();
  if (std::ssize(picks.axes) != array.grid.rank()) {
    fail(ErrorKind::out_of_range, "{}: has {}, but there are picks for {}", name,
         counted_axes(array.grid.rank()), picks.axes.size());
  }
  const Dims count = slices_of(array, picks).region.count;
  const bool pointwise = picks.pairing == Picks::Pairing::pointwise;
  Shape shape;
  bool listed = false;
  for (int axis = 0; axis < array.grid.rank(); ++axis) {
    const auto* indices = std::get_if<Indices>(&picks.axes[axis]);
    if (indices == nullptr) {
      shape.push_back(count[axis]);
      continue;
    }
    for (const std::int64_t index : *indices) {
      if (index >= -count[axis] && index < count[axis]) continue;
      fail(ErrorKind::out_of_range, "{}: index {} is out of bounds for axis {} with size {}", name,
           index, axis, count[axis]);
    }
    if (!pointwise || !listed) {
      shape.insert(pointwise ? shape.begin() : shape.end(), std::ssize(*indices));
    } else if (shape[0] != std::ssize(*indices)) {
      fail(ErrorKind::invalid_argument, "{}: lists of {} and of {} indices cannot be paired", name,
           shape[0], indices->size());
    }
    listed = true;
  }
  if (!listed) fail(ErrorKind::invalid_argument, "{}: the picks have no list of indices", name);
  return shape;
}

PickedRegion::PickedRegion(const ArrayRegion& array, const Picks& picks, const Shape& strides,
                           Call& call)
    : region_(slices_of(array, picks).region) {
  const bool pointwise = picks.pairing == Picks::Pairing::pointwise;
  std::vector<SortedPoints::List> lists;
  for (int axis = 0; axis < array.grid.rank(); ++axis) {
    const auto* indices = std::get_if<Indices>(&picks.axes[axis]);
    if (indices == nullptr) continue;
    std::int64_t first = INT64_MAX;
    std::int64_t last = 0;
    for (const std::int64_t index : *indices) {
      const std::int64_t position = index < 0 ? index + array.grid.shape[axis] : index;
      first = std::min(first, position);
      last = std::max(last, position);
    }
    region_.window.start[axis] = first;
    region_.count[axis] = last - first + 1;
    lists.push_back({axis, *indices});
  }
  points_.reserve(lists.size());
  const auto add_points = [&](std::vector<SortedPoints::List> paired) {
    result_axes_.push_back({.points = &points_.emplace_back(region_, std::move(paired), call),
                            .stride = strides[result_axes_.size()]});
  };
  if (pointwise) add_points(lists);
  for (int axis = 0; axis < array.grid.rank(); ++axis) {
    if (std::holds_alternative<Slice>(picks.axes[axis])) {
      result_axes_.push_back({.axis = axis, .stride = strides[result_axes_.size()]});
    } else if (!pointwise) {
      add_points({lists[points_.size()]});
    }
  }
}

std::uint64_t PickedRegion::memory() const {
  std::uint64_t size = 0;
  for (const SortedPoints& points : points_) size += points.all().size_bytes();
  return size;
}

ReadRequest PickedRegion::request() const {
  const auto boxes = [this] {
    // The boxes are the Cartesian product of the runs of each set of points, with the last set
    // varying fastest. `rest` has the points of each set that its current pass has yet to reach.
    std::vector<SortedPoints::Range> rest;
    return [this, rest, box = region_.all()](Box& next) mutable {
      std::size_t set = rest.size();
      while (set > 0 && rest[set - 1].empty()) --set;
      if (set == 0 && !rest.empty()) return false;
      rest.resize(points_.size());
      if (set > 0) points_[set - 1].take_run(rest[set - 1], box);
      for (; set < points_.size(); ++set) {
        rest[set] = points_[set].all();
        points_[set].take_run(rest[set], box);
      }
      next = box;
      return true;
    };
  };
  return {.boxes = boxes, .held = memory()};
}

bool PickedRegion::touches(const Box& box) const {
  return !box.empty() && std::ranges::all_of(points_, [&](const SortedPoints& points) {
    return std::ranges::any_of(points.range_around(box), [&](const SortedPoints::Point& point) {
      return points.lies_in(point, box);
    });
  });
}

}  // namespace headrace
