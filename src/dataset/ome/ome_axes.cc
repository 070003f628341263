#include "dataset/ome/ome_axes.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/fail.h"
#include "base/strings.h"

namespace headrace {
namespace {

// The kinds of axis, in the order that OME-Zarr requires.
enum class AxisKind { time, channel_or_other, space };

AxisKind axis_kind(const Axis& axis) {
  if (axis.type == "time") return AxisKind::time;
  return axis.spatial() ? AxisKind::space : AxisKind::channel_or_other;
}

std::ptrdiff_t count_axes(const AxisList& axes, AxisKind kind) {
  return std::ranges::count(axes, kind, axis_kind);
}

// Gives the untyped axes the types that are still free, from the last axis to the first: space,
// then channel, then time. An axis with an unrecognised name becomes "other" once there are two
// spatial axes, because a pyramid would average along a third. If no name at all is recognised,
// position alone decides.
void infer_missing_types(AxisList& axes) {
  const auto count = [&](std::string_view type) {
    return std::ranges::count(axes, type, &Axis::type);
  };
  const bool by_position = count("") == std::ssize(axes);
  for (std::size_t at = axes.size(); at-- > 0;) {
    Axis& axis = axes[at];
    if (!axis.type.empty()) continue;
    const bool guess = by_position || axis.name.empty();
    if (count("space") < (guess ? 3 : 2)) {
      axis.type = "space";
    } else if (count("channel") + count("other") == 0) {
      axis.type = guess ? "channel" : "other";
    } else {
      axis.type = guess ? "time" : "other";
    }
  }
}

// Names the unnamed axes: x, y and z from the last spatial axis backwards, and the others by the
// first letter of their type.
void infer_missing_names(AxisList& axes) {
  for (std::size_t at = axes.size(); at-- > 0;) {
    Axis& axis = axes[at];
    const std::string letters = axis.spatial() ? "xyz" : axis.type.substr(0, 1);
    for (std::size_t i = 0; i < letters.size() && axis.name.empty(); ++i) {
      const std::string letter(1, letters[i]);
      const auto taken = [&](const Axis& other) { return lowercase(other.name) == letter; };
      if (std::ranges::none_of(axes, taken)) axis.name = letter;
    }
  }
}

}  // namespace

AxisList infer_image_axes(const DimensionNames& dims, std::size_t rank) {
  return infer_image_axes(named_axes(dims, rank));
}

AxisList infer_image_axes(AxisList axes) {
  const std::size_t rank = axes.size();
  if (rank < 2 || rank > 5) {
    fail(ErrorKind::invalid_argument, "an OME-Zarr image has 2 to 5 axes, and this has {}. {}",
         rank, rank > 5 ? "Select one index on the others." : "Leave out the pyramid.");
  }
  infer_missing_types(axes);
  infer_missing_names(axes);
  if (!can_be_image_axes(axes)) {
    fail(ErrorKind::invalid_argument,
         "the axes ({}) make no OME-Zarr image, which has two or three of space, at most one of "
         "time and one other, each with its own name. Select one index on an axis, or rename them "
         "with dims.",
         format_axes(axes));
  }
  return axes;
}

std::vector<int> image_order(const AxisList& axes) {
  std::vector<int> order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int at) { return std::pair(axis_kind(axes[at]), at); });
  return order;
}

bool can_be_image_axes(const AxisList& axes) {
  std::set<std::string_view> names;
  for (const Axis& axis : axes) names.insert(axis.name);
  const std::ptrdiff_t spatial = count_axes(axes, AxisKind::space);
  return names.size() == axes.size() && count_axes(axes, AxisKind::time) <= 1 &&
         count_axes(axes, AxisKind::channel_or_other) <= 1 && spatial >= 2 && spatial <= 3;
}

bool are_image_axes(const AxisList& axes) {
  return can_be_image_axes(axes) && std::ranges::is_sorted(axes, {}, axis_kind);
}

DimensionNames names_of_image_axes(const AxisList& axes) {
  DimensionNames names;
  for (const Axis& axis : axes) names.emplace_back(axis.name);
  return names;
}

std::string format_axes(const AxisList& axes) {
  std::string text;
  for (const Axis& axis : axes) {
    text += fmt::format("{}{:.40}", &axis == axes.data() ? "" : ", ", axis.name);
  }
  return text;
}

}  // namespace headrace
