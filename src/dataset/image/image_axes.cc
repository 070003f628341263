#include "dataset/image/image_axes.h"

#include <algorithm>

#include "base/fail.h"
#include "dataset/image/pyramid_levels.h"
#include "dataset/image/voxel_size.h"
#include "headrace/text.h"

namespace headrace {
namespace {

// An unnamed axis of up to this many values, if it is the shortest, may hold colours or channels.
constexpr std::int64_t kMaxColorComponents = 4;
// An axis that is shorter than the others by more than this factor does not look like a volume's.
constexpr std::int64_t kMaxVolumeAspect = 32;
// A lower factor is enough if the axis is not the first, or has at most kMaxTypicalChannels values.
constexpr std::int64_t kMaxAspectIfChannelLike = 4;
constexpr std::int64_t kMaxTypicalChannels = 8;

AxisList image_axes_of(AxisList axes) {
  const bool has_channels = std::ranges::count(axes, "c", &Axis::name) > 0;
  for (Axis& axis : axes) {
    if (axis.name == "s" && !has_channels) axis.name = "c";
    if (is_sequence_name(axis.name)) axis.name.clear();
  }
  return infer_image_axes(std::move(axes));
}

// What else an axis may be that was taken for a third spatial axis.
enum class Ambiguity {
  none,
  sequence,  // It may as well be time or positions, so it is not downsampled.
  channels,  // It may as well be colours or channels, and then the other axes may be wrong too.
};

// `stated` is the axis as the source and the user describe it, and `axes` are those of the image.
Ambiguity ambiguity_of(const Axis& stated, std::size_t at, const AxisList& axes, Shape shape) {
  std::ranges::replace(shape, 0, INT64_MAX);
  if (!stated.type.empty() || stated.step || !axes[at].spatial() || shape[at] == 1 ||
      std::ranges::count_if(axes, &Axis::spatial) < 3) {
    return Ambiguity::none;
  }
  std::int64_t shortest_other = INT64_MAX;
  bool is_first = true;
  for (std::size_t other = 0; other < axes.size(); ++other) {
    if (other == at || !axes[other].spatial()) continue;
    shortest_other = std::min(shortest_other, shape[other]);
    is_first = is_first && at < other;
  }
  if (shape[at] <= kMaxColorComponents && shape[at] < shortest_other) return Ambiguity::channels;
  const bool is_like_channels = !is_first || shape[at] <= kMaxTypicalChannels;
  if (shape[at] <
      shortest_other / (is_like_channels ? kMaxAspectIfChannelLike : kMaxVolumeAspect)) {
    return is_first ? Ambiguity::sequence : Ambiguity::channels;
  }
  return is_sequence_name(stated.name) ? Ambiguity::sequence : Ambiguity::none;
}

// The value of dims for the axes as taken. With `channels`, for that axis holding channels instead.
std::string dims_text(const AxisList& axes, std::optional<std::size_t> channels = {}) {
  AxisList named(axes.size());
  for (std::size_t at = 0; at < axes.size(); ++at) {
    if (!axes[at].spatial() && axes[at].type != "channel") named[at] = axes[at];
  }
  if (channels) named[*channels] = {"c", "channel"};
  const bool has_no_time = std::ranges::count(axes, "time", &Axis::type) == 0;
  std::string text;
  for (const Axis& axis : (channels && has_no_time) ? infer_image_axes(named) : axes) {
    text += (text.empty() ? "" : ",") + axis.name;
  }
  return text;
}

}  // namespace

ImageAxes choose_image_axes(AxisList stated, const Shape& shape, const Pyramid& pyramid,
                            const Call& call) {
  AxisList axes = image_axes_of(stated);
  apply_voxel_size(pyramid.voxel_size, axes);
  const auto option = [&](const std::string& dims) {
    return call.options().command_line ? "--dims " + dims : fmt::format("dims=\"{}\"", dims);
  };
  ImageAxes image = {axes, axes};
  for (std::size_t at = 0; at < axes.size(); ++at) {
    // A size for one axis shows that the user takes it for spatial. One size for all does not.
    if (has_size_for_each_axis(pyramid.voxel_size)) stated[at].step = axes[at].step;
    const Ambiguity ambiguity = ambiguity_of(stated[at], at, axes, shape);
    if (ambiguity == Ambiguity::sequence) {
      image.downsampled[at].type.clear();
      image.guess = fmt::format("{} is a guess, so it is not downsampled. If it is right, give {}",
                                axes[at].name, option(dims_text(axes)));
    } else if (ambiguity == Ambiguity::channels) {
      image.warning = fmt::format(
          "nothing says what the axis of length {} in {} is: colours, channels, time or depth. "
          "Name the axes, as in {} or {}.",
          shape[at], format_shape(shape), option(dims_text(axes, at)), option(dims_text(axes)));
    }
  }
  if (!image.warning.empty() &&
      !choose_halvings(axes, shape, pyramid.levels, Halving::Rule::mean, call).empty()) {
    fail(ErrorKind::invalid_argument, "{}", image.warning);
  }
  return image;
}

}  // namespace headrace
