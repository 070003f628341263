#include "view/joined_meaning.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/units.h"

namespace headrace {
namespace {

// Steps count as equal within this part of them, which allows for float32 and for decimal text.
constexpr double kStepTolerance = 1e-5;
// Two maps have the same grid if they are less than this many steps apart. A microscope's stage
// reports slightly different positions even if it stays in place, and is allowed one step.
constexpr double kMapTolerance = 0.01;
// More channels than this get no names, since a viewer would show them all.
constexpr std::int64_t kMaxNamedChannels = 1 << 16;

}  // namespace

std::string_view mismatch_name(Mismatch mismatch) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"position", "voxel size", "coordinate system", "channel", "palette"});
  return kNames[static_cast<std::size_t>(mismatch)];
}

void refuse_other_grid(const std::string& source, const std::string& first, Mismatch mismatch) {
  fail(ErrorKind::invalid_argument, "{}: lies on another grid than {}: its {} differs", source,
       first, mismatch_name(mismatch));
}

bool JoinedMeaning::is_other_grid(Mismatch mismatch) const {
  return mismatch == Mismatch::voxel_size || mismatch == Mismatch::coordinate_system ||
         (mismatch == Mismatch::position && !first_.crs.empty());
}

JoinedMeaning::JoinedMeaning(const JoinAxis& axis, const Meaning& first)
    : axis_(axis), first_(first), joined_(first) {
  AxisList axes = first.axes;
  if (!axis.existing) axes.insert(axes.begin(), {axis.name, axis_type_of(axis.name)});
  joins_channels_ = channel_axis(axes) == static_cast<std::size_t>(axis.existing.value_or(0));
  if (joins_channels_) joined_.channels.clear();
}

std::set<Mismatch> JoinedMeaning::add(const Meaning& source, std::int64_t extent) {
  std::set<Mismatch> found;
  compare_axes(source, found);
  if (source.crs != first_.crs) {
    joined_.crs.clear();
    found.insert(Mismatch::coordinate_system);
  }
  if (source.palette != first_.palette) {
    joined_.palette.clear();
    found.insert(Mismatch::palette);
  }
  if (source.name != first_.name) joined_.name.clear();
  joined_.categories |= source.categories;
  if (!joins_channels_) {
    compare_channels(source, found);
  } else if (extent_ + extent <= kMaxNamedChannels) {
    if (std::ssize(source.channels) == extent)
      joined_.channels.insert(joined_.channels.end(), source.channels.begin(),
                              source.channels.end());
    joined_.channels.resize(static_cast<std::size_t>(extent_ + extent));
  }
  extent_ += extent;
  return found;
}

void JoinedMeaning::compare_axes(const Meaning& source, std::set<Mismatch>& found) {
  const bool is_map = !first_.crs.empty();
  for (std::size_t at = 0; at < first_.axes.size(); ++at) {
    const Axis& first = first_.axes[at];
    const Axis& own = source.axes[at];
    Axis& joined = joined_.axes[at];
    // A source that states nothing is taken to agree.
    if (!own.step && own.origin == 0) continue;
    const double ratio = unit_ratio(own.unit, first.unit).value_or(1);
    const double step = std::abs(first.step.value_or(0));
    if (first.step && own.step &&
        (std::abs(*own.step * ratio - *first.step) > kStepTolerance * step ||
         own.shear != first.shear)) {
      joined = {joined.name, joined.type};
      found.insert(Mismatch::voxel_size);
    }
    const auto is_at = [&](double origin) {
      return std::abs(own.origin * ratio - origin) <= step * (is_map ? kMapTolerance : 1);
    };
    // Along the joined axis, the pieces of an image may continue one another or all start anew.
    const bool is_joined = std::cmp_equal(at, axis_.existing.value_or(-1));
    if (is_joined && is_at(first.origin + static_cast<double>(extent_) * first.step.value_or(0)))
      continue;
    if (is_at(first.origin) && !(is_joined && is_map)) continue;
    joined.origin = 0;
    if (is_map) joined.step.reset();
    found.insert(Mismatch::position);
  }
}

void JoinedMeaning::compare_channels(const Meaning& source, std::set<Mismatch>& found) {
  for (std::size_t at = 0; at < joined_.channels.size(); ++at) {
    Channel& joined = joined_.channels[at];
    const Channel own = at < source.channels.size() ? source.channels[at] : Channel();
    if (own.window != joined.window) joined.window.reset();
    for (const auto part : {&Channel::name, &Channel::color}) {
      if ((joined.*part).empty() || joined.*part == own.*part) continue;
      (joined.*part).clear();
      found.insert(Mismatch::channel);
    }
  }
}

Meaning JoinedMeaning::finish() && {
  if (!axis_.existing)
    joined_.axes.insert(joined_.axes.begin(), {axis_.name, axis_type_of(axis_.name)});
  if (std::ranges::count(joined_.channels, Channel()) == std::ssize(joined_.channels) ||
      (joins_channels_ && extent_ > kMaxNamedChannels)) {
    joined_.channels.clear();
  }
  return std::move(joined_);
}

}  // namespace headrace
