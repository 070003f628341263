#include "stream/image_design.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "base/units.h"
#include "dataset/image/image_axes.h"
#include "dataset/image/pyramid_levels.h"
#include "headrace/text.h"
#include "stream/display_windows.h"
#include "stream/position_groups.h"

namespace headrace::streaming {
namespace {

constexpr const char* kStageUnit = "micrometer";
// Each is an image with several files and folders, and a place in the stream's memory.
constexpr std::int64_t kMaxPositions = 1 << 20;

template <typename List>
List permuted(const List& list, const std::vector<int>& order) {
  List result;
  result.reserve(order.size());
  for (const int at : order) result.push_back(list[at]);
  return result;
}

// Downsampling along a leading axis buffers the frames from one plane to the next. That is few if
// only channels alternate faster, but could be the whole acquisition otherwise.
void exclude_interleaved_axes(AxisList& downsampled, const AxisList& axes, const Shape& shape,
                              std::size_t leading_axes, std::optional<std::size_t> position_axis) {
  bool is_interleaved = false;
  for (std::size_t at = leading_axes; at-- > 0;) {
    is_interleaved |= position_axis > at;
    if (is_interleaved) downsampled[at].type.clear();
    is_interleaved |= shape[at] > 1 && !axes[at].spatial() && axes[at].type != "channel";
  }
}

void check_stage(const Position& position, const AxisList& axes, const Call& call) {
  for (const auto& [name, coordinate] : position.stage) {
    if ((name != "x" && name != "y" && name != "z") || !std::isfinite(coordinate)) {
      fail(ErrorKind::invalid_argument,
           "the position '{:.80}' has {:.40}={}, and takes finite numbers for x, y and z",
           position.name, name, coordinate);
    }
    const auto axis = std::ranges::find(axes, name, &Axis::name);
    if (axis == axes.end() || unit_ratio(kStageUnit, axis->unit)) continue;
    call.warn(
        fmt::format("the axis {} has no voxel size, so viewers cannot place the images at "
                    "their stage positions along it",
                    name));
  }
}

}  // namespace

ImageDesign::ImageDesign(const StreamSpec& spec, Shape shape, const DataType& type, Format format,
                         Call& call)
    : spec_(spec), type_(type), format_(format) {
  const Pyramid pyramid = spec.pyramid.value_or(Pyramid{.levels = 1});
  const std::size_t frame_axes = shape.size() - 1 - spec.inner_shape.size();
  acquisition_.frame_axes = static_cast<int>(frame_axes);
  DimensionNames names = name_axes(shape.size());
  name_positions(shape, call);
  if (position_axis_) {
    acquisition_.grows = *position_axis_ > 0;
    names.erase(names.begin() + std::ptrdiff_t(*position_axis_));
    shape.erase(shape.begin() + std::ptrdiff_t(*position_axis_));
    if (shape.empty()) fail(ErrorKind::invalid_argument, "an image needs axes other than p");
  }
  const AxisList stated = named_axes(names, shape.size());
  if (shape[0] == 0 && stated[0].type == "channel" && !spec.channels.empty()) {
    shape[0] = std::ssize(spec.channels);
    acquisition_.grows = false;
  }
  ImageAxes image = choose_image_axes(stated, shape, pyramid, call);
  check_pyramid(pyramid, type, format);
  const bool has_many_positions = acquisition_.positions.size() > 1;
  exclude_interleaved_axes(image.downsampled, image.axes, shape, shape.size() - frame_axes,
                           has_many_positions ? position_axis_ : std::nullopt);

  order_ = image_order(image.axes);
  shape_ = permuted(shape, order_);
  meaning_ = {.axes = permuted(image.axes, order_), .categories = pyramid.labels};
  if (!acquisition_.positions.empty() || !std::ranges::is_sorted(order_)) {
    std::vector<std::string>& dims = acquisition_.dims;
    for (const Axis& axis : image.axes) dims.push_back(axis.name);
    if (position_axis_) dims.insert(dims.begin() + std::ptrdiff_t(*position_axis_), kPositionAxis);
  }
  choose_channels(image.axes);
  halvings_ = choose_halvings(permuted(image.downsampled, order_), shape_, pyramid.levels,
                              halving_rule(meaning_), call);
  for (const Position& position : spec.positions) check_stage(position, meaning_.axes, call);
  if (!image.warning.empty()) call.warn(image.warning);
  if (!image.guess.empty())
    call.warn(fmt::format("the axes are {}; {}", format_axes(image.axes), image.guess));
}

DimensionNames ImageDesign::name_axes(std::size_t rank) {
  const std::size_t leading_axes = 1 + spec_.inner_shape.size();
  DimensionNames dims = split_axis_letters(spec_.dims, rank);
  if (dims.empty()) dims.resize(rank);
  if (dims.size() != rank) {
    fail(ErrorKind::invalid_argument,
         "dims needs {} names: one for the first axis, {} for the inner axes and {} for a frame's",
         rank, leading_axes - 1, rank - leading_axes);
  }
  for (std::size_t at = 0; at < dims.size(); ++at) {
    // Successive frames are as often time points or channels as they are planes of a volume.
    const std::string name = image_axis_name(dims[at].value_or(""));
    dims[at] = name.empty() && at < leading_axes ? kSequenceAxis : name;
    if (name != kPositionAxis) continue;
    if (position_axis_ || at >= leading_axes)
      fail(ErrorKind::invalid_argument, "dims may name one axis p, and not one of a frame's");
    position_axis_ = at;
  }
  return dims;
}

void ImageDesign::name_positions(const Shape& shape, Call& call) {
  std::vector<std::string>& names = acquisition_.positions;
  for (const Position& position : spec_.positions)
    names.push_back(normalize_position_name(position.name));
  check_position_names(names);
  if (const auto other = std::ranges::find_if_not(names, is_well_name);
      other != names.end() && std::ranges::any_of(names, is_well_name)) {
    call.warn(
        fmt::format("'{:.80}' is no well such as A/1, so the positions are stored as a series "
                    "and not as a plate",
                    *other));
  }
  if (!position_axis_) {
    if (names.size() <= 1) return;
    fail(ErrorKind::invalid_argument,
         "dims must say which axis the positions lie along, with a p as in tpczyx");
  }
  const std::size_t axis = *position_axis_;
  if (axis == 0 && names.empty())
    fail(ErrorKind::invalid_argument, "if p is the first axis, the positions must be listed");
  if (axis > 0 && names.empty()) {
    if (shape[axis] > kMaxPositions)
      fail(ErrorKind::invalid_argument, "a stream takes at most {} positions", kMaxPositions);
    for (std::int64_t at = 0; at < shape[axis]; ++at) names.push_back(std::to_string(at));
  }
  if (axis > 0 && shape[axis] != std::ssize(names)) {
    fail(ErrorKind::invalid_argument, "the axis p has the length {}, but {} given", shape[axis],
         counted(names.size(), "position") + (names.size() == 1 ? " is" : " are"));
  }
}

void ImageDesign::choose_channels(const AxisList& acquired) {
  const std::optional<std::size_t> axis = channel_axis(meaning_.axes);
  const std::int64_t count = axis ? shape_[*axis] : 1;
  const bool is_color = acquired.back().type == "channel" && acquisition_.frame_axes > 0 &&
                        (count == 3 || count == 4);
  if (is_color) meaning_.channels = {{"red"}, {"green"}, {"blue"}, {"alpha"}};
  // Readers of plates expect a list of channels.
  if (is_color || (!acquisition_.positions.empty() && count <= kMaxDefaultChannels))
    meaning_.channels.resize(count);
  try {
    name_channels(meaning_, shape_, spec_.channels);
  } catch (const Error& error) {
    fail(error.kind(), "the image {}", error.what());
  }
}

Blocking ImageDesign::stored_blocking(Blocking given) const {
  std::optional<std::size_t> position;
  if (!given.axes.empty()) {
    for (std::size_t at = 0; at < std::min(given.axes.size(), given.shape.size()); ++at) {
      given.axes[at] = image_axis_name(given.axes[at]);
      if (position_axis_ && given.axes[at] == kPositionAxis) position = at;
    }
  } else if (given.shape.size() == order_.size() + 1) {
    position = position_axis_;
  }
  if (position) {
    if (given.shape[*position] != 1) {
      fail(
          ErrorKind::invalid_argument,
          "each position is an image of its own, so chunks and shards need 1 on the axis p, not {}",
          format_shape(given.shape));
    }
    given.shape.erase(given.shape.begin() + std::ptrdiff_t(*position));
    if (!given.axes.empty()) given.axes.erase(given.axes.begin() + std::ptrdiff_t(*position));
  }
  if (given.axes.empty() && given.shape.size() == order_.size())
    given.shape = permuted(given.shape, order_);
  return given;
}

std::string ImageDesign::attributes(std::size_t position) const {
  Meaning meaning = meaning_;
  std::map<std::string, double> stage;
  if (!acquisition_.positions.empty()) meaning.name = acquisition_.positions[position];
  if (!spec_.positions.empty()) stage = spec_.positions[position].stage;
  for (Axis& axis : meaning.axes) {
    if (stage.contains(axis.name))
      axis.origin = stage[axis.name] * unit_ratio(kStageUnit, axis.unit).value_or(0);
  }
  Json attributes = parse_json(image_attributes(meaning, type_, halvings_, format_));
  add_full_range_windows(attributes, type_);
  // OME-Zarr has no place for a coordinate along an axis that the image lacks.
  if (!stage.empty()) (attributes["stage"] = stage)["unit"] = kStageUnit;
  return dump_json(attributes);
}

}  // namespace headrace::streaming
