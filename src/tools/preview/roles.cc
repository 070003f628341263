#include "tools/preview/roles.h"

#include <algorithm>
#include <tuple>

namespace headrace::previewing {
namespace {

// An axis up to this long is more likely to be components than a side of the picture.
constexpr std::int64_t kMostComponents = 4;
// More channels than this blend into white, unless the metadata says which to show.
constexpr std::int64_t kMostUnstyledChannels = 6;

// Whether an axis that has no name looks like red, green, blue and perhaps alpha.
bool holds_components(const Array& array, int axis) {
  const Shape shape = array.shape();
  const auto from_end = std::ssize(shape) - axis;
  if (from_end == 1) return shape[axis] >= 3 && shape[axis] <= kMostComponents;
  // tifffile stores such an array as planar RGB, and names no axes.
  return from_end == 3 && shape[axis] == 3 && array.format() == "tiff" &&
         array.type().name() == "uint8";
}

}  // namespace

Roles assign_roles(const Subject& subject, const Dims& count, Projection projection) {
  const ImageAxes& axes = subject.axes;
  std::vector<int> open;
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    if (count[axis] > 1) open.push_back(axis);
  }
  const auto take_best = [&](const auto& score) {
    if (open.empty()) return -1;
    const int best = *std::ranges::max_element(open, {}, score);
    std::erase(open, best);
    return best;
  };

  // One row of an image is still an image, so x and y of the array's own extent count.
  const Shape shape = subject.array.shape();
  const auto is_named = [&](int a) { return axes[a].name == "x" || axes[a].name == "y"; };
  for (int a = 0; a < std::ssize(axes); ++a) {
    if (is_named(a) && shape[a] == 1) open.push_back(a);
  }
  const auto fitness_as_side = [&](int a) {
    return std::tuple(is_named(a), axes[a].spatial(), count[a] > kMostComponents,
                      axes[a].type != "channel", a);
  };
  const int first = take_best(fitness_as_side);
  const int second = take_best(fitness_as_side);
  Roles roles = {.rows = std::min(first, second), .columns = std::max(first, second)};
  if (roles.rows >= 0 && axes[roles.rows].name == "x" && axes[roles.columns].name == "y") {
    std::swap(roles.rows, roles.columns);
  }

  for (const int axis : open) {
    const bool components = axes[axis].type.empty() && holds_components(subject.array, axis);
    const bool few = count[axis] <= kMostUnstyledChannels || !subject.channels.empty();
    if (!subject.labels && few && (components || axes[axis].type == "channel"))
      roles.channels = axis;
  }
  std::erase(open, roles.channels);
  if (projection != Projection::none) {
    roles.depth = take_best(
        [&](int a) { return std::tuple(axes[a].spatial(), axes[a].type != "channel", a); });
  }
  return roles;
}

}  // namespace headrace::previewing
