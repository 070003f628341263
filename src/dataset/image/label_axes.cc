#include "dataset/image/label_axes.h"

#include <algorithm>

#include "base/fail.h"
#include "base/strings.h"
#include "headrace/text.h"

namespace headrace {
namespace {

// Finds every way to match the labels with one level. Both have few axes, so it tries them all.
class AxisMatcher {
 public:
  AxisMatcher(const AxisList& axes, const Shape& shape, const AxisList& image, const Shape& level)
      : axes_(axes), shape_(shape), image_(image), level_(level), match_(axes.size(), kNoAxis) {}

  // Those that put the labels' axes nearest to the image's last come first.
  std::vector<std::vector<int>> all() && {
    extend(axes_.size(), static_cast<int>(image_.size()));
    return std::move(found_);
  }

 private:
  static constexpr int kNoAxis = LabelMatch::kNoAxis;

  std::optional<int> by_name(const Axis& axis) const {
    const auto found = std::ranges::find_if(image_, [&](const Axis& other) {
      return lowercase(axis.name) == lowercase(other.name) ||
             (!axis.type.empty() && !axis.spatial() && axis.type == other.type);
    });
    return found == image_.end() ? std::nullopt : std::optional<int>(found - image_.begin());
  }

  bool is_taken(int other) const { return std::ranges::count(match_, other) > 0; }

  bool fits(std::size_t axis, int other) const {
    return !is_taken(other) &&
           (shape_[axis] == level_[other] || (shape_[axis] == 1 && !image_[other].spatial()));
  }

  bool is_complete() const {
    int spatial = 0;
    for (int other = 0; other < std::ssize(image_); ++other) {
      if (!image_[other].spatial()) continue;
      if (!is_taken(other) && level_[other] != 1) return false;
      spatial += is_taken(other) ? 1 : 0;
    }
    return spatial >= 2;
  }

  // Matches the first `count` axes. Those that match by extent must lie before the image's axis
  // `end`.
  void extend(std::size_t count, int end) {
    if (count == 0) {
      if (is_complete()) found_.push_back(match_);
      return;
    }
    const std::size_t axis = count - 1;
    const std::optional<int> named = by_name(axes_[axis]);
    for (int other = static_cast<int>(image_.size()) - 1; other >= 0; --other) {
      const bool has_type = axes_[axis].type.empty() || axes_[axis].type == image_[other].type;
      if (!(named ? other == *named : other < end && has_type) || !fits(axis, other)) continue;
      match_[axis] = other;
      extend(axis, named ? end : other);
      match_[axis] = kNoAxis;
    }
    if (shape_[axis] == 1) extend(axis, end);
  }

  const AxisList& axes_;
  const Shape& shape_;
  const AxisList& image_;
  const Shape& level_;
  std::vector<int> match_;
  std::vector<std::vector<int>> found_;
};

}  // namespace

LabelMatch match_label_axes(const AxisList& axes, const Shape& shape, const LabelledImage& image) {
  // Labels seldom differ from channel to channel.
  const auto has_channels = [&](const std::vector<int>& match) {
    for (std::size_t axis = 0; axis < match.size(); ++axis) {
      if (shape[axis] > 1 && image.axes[match[axis]].type == "channel") return true;
    }
    return false;
  };
  std::string shapes;
  for (std::size_t level = 0; level < image.levels.size(); ++level) {
    const Shape& extents = image.levels[level].shape;
    shapes += (level == 0 ? "" : ", ") + format_shape(extents);
    const auto matches = AxisMatcher(axes, shape, image.axes, extents).all();
    if (matches.empty()) continue;
    const auto preferred = std::ranges::find_if_not(matches, has_channels);
    if (preferred == matches.end()) return {level, matches.front()};
    return {level, *preferred, std::ranges::any_of(matches, has_channels)};
  }
  const bool is_named = std::ranges::count(axes, "", &Axis::name) == 0;
  fail(ErrorKind::invalid_argument,
       "its shape {}{} fits no level of the image, whose axes ({}) have the shapes {}. If its axes "
       "are "
       "in another order, name them with --dims.",
       format_shape(shape), is_named ? fmt::format(" along ({})", format_axes(axes)) : "",
       format_axes(image.axes), shapes);
}

}  // namespace headrace
