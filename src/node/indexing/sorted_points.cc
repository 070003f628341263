#include "node/indexing/sorted_points.h"

namespace headrace {
namespace {

// A run is split at a gap only in a large chunk, and only at a large gap, since each further run is
// another read. A smaller chunk is read once, however far apart its points are.
constexpr std::size_t kMinChunkSizeToSkipIn = 4 * kMiB;
constexpr std::size_t kMinSkippedBytes = 1 * kMiB;
// Few enough for an interrupt to be prompt, and enough for the checks to cost nothing.
constexpr std::ptrdiff_t kPointsBetweenChecks = 1 << 18;

// Sorts in pieces, so that the call can be interrupted between them.
void sort_points(std::span<SortedPoints::Point> points, Call& call) {
  call.check();
  if (std::ranges::is_sorted(points)) return;
  if (std::ssize(points) <= kPointsBetweenChecks) return std::sort(points.begin(), points.end());
  const std::size_t half = points.size() / 2;
  std::nth_element(points.begin(), points.begin() + std::ssize(points) / 2, points.end());
  sort_points(points.first(half), call);
  sort_points(points.subspan(half), call);
}

}  // namespace

// Returns the sort key of the point whose coordinate on each list's axis is `coordinate(list)`. The
// key rises with each coordinate.
template <typename Coordinate>
SortedPoints::Point SortedPoints::locate(const Coordinate& coordinate) const {
  const Grid& grid = region_->grid;
  Point point = {0, 0, 0};
  std::uint64_t slot = 0;
  for (const List& list : lists_) {
    const int axis = list.axis;
    const std::int64_t position = region_->window.start[axis] + coordinate(list);
    const std::int64_t chunk = position / grid.chunks[axis];
    point.object += chunk / grid.slots_along[axis] * grid.object_strides[axis];
    slot += chunk % grid.slots_along[axis] * grid.slot_strides[axis];
    point.offset += position % grid.chunks[axis] * grid.strides[axis];
  }
  point.offset += slot * (region_->metadata->codecs.size() / region_->metadata->type.size);
  return point;
}

SortedPoints::SortedPoints(const ArrayRegion& region, std::vector<List> lists, Call& call)
    : region_(&region), lists_(std::move(lists)), points_(lists_[0].indices.size()) {
  for (std::int64_t number = 0; number < std::ssize(points_); ++number) {
    if (number % kPointsBetweenChecks == 0) call.check();
    points_[number] = locate([&](const List& list) { return coordinate(list, {0, 0, number}); });
    points_[number].number = number;
  }
  sort_points(points_, call);

  const Grid& grid = region.grid;
  const auto stride = [&](std::size_t list) {
    const int axis = lists_[list].axis;
    return grid.chunks[axis] > 1 ? grid.strides[axis] : 0;
  };
  for (std::size_t list = 1; list < lists_.size(); ++list) {
    if (stride(list) > stride(slowest_)) slowest_ = list;
  }
  const Chain& codecs = region.metadata->codecs;
  max_gap_ = INT64_MAX;
  if (codecs.traits().can_decode_part && codecs.size() >= kMinChunkSizeToSkipIn &&
      stride(slowest_) > 0) {
    const std::size_t min_skipped = std::max(kMinSkippedBytes, 2 * codecs.traits().grain);
    max_gap_ =
        1 + static_cast<std::int64_t>(min_skipped / region.metadata->type.size) / stride(slowest_);
  }
}

SortedPoints::Range SortedPoints::range_around(const Box& box) const {
  const Point first = locate([&](const List& list) { return box.lo[list.axis]; });
  Point last = locate([&](const List& list) { return box.hi[list.axis] - 1; });
  last.number = INT64_MAX;
  return {std::lower_bound(points_.begin(), points_.end(), first),
          std::upper_bound(points_.begin(), points_.end(), last)};
}

bool SortedPoints::lies_in(const Point& point, const Box& box) const {
  return std::ranges::all_of(lists_, [&](const List& list) {
    const std::int64_t at = coordinate(list, point);
    return at >= box.lo[list.axis] && at < box.hi[list.axis];
  });
}

bool SortedPoints::continues(const Point& last, const Point& next) const {
  if (coordinate(lists_[slowest_], next) - coordinate(lists_[slowest_], last) > max_gap_)
    return false;
  // With a single axis, a run may continue into the next chunk, since its box then gains no chunk
  // without a point.
  const std::int64_t reach = lists_.size() == 1 ? 1 : 0;
  return std::ranges::all_of(lists_, [&](const List& list) {
    const auto chunk = [&](const Point& point) {
      return region_->window.position(list.axis, coordinate(list, point)) /
             region_->grid.chunks[list.axis];
    };
    return std::abs(chunk(next) - chunk(last)) <= reach;
  });
}

void SortedPoints::take_run(Range& rest, Box& box) const {
  std::size_t length = 1;
  while (length < rest.size() && continues(rest[length - 1], rest[length])) ++length;
  for (const List& list : lists_) {
    box.lo[list.axis] = INT64_MAX;
    box.hi[list.axis] = 0;
    for (const Point& point : rest.first(length)) {
      box.lo[list.axis] = std::min(box.lo[list.axis], coordinate(list, point));
      box.hi[list.axis] = std::max(box.hi[list.axis], coordinate(list, point) + 1);
    }
  }
  rest = rest.subspan(length);
}

}  // namespace headrace
