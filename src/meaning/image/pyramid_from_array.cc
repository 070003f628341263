// Makes a new OME-Zarr image, with a pyramid, from a single array.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "base/units.h"
#include "base/utf8.h"
#include "format/grid.h"
#include "headrace/text.h"
#include "meaning/array_conversion.h"
#include "meaning/conventions.h"
#include "meaning/image/pyramid.h"
#include "meaning/image/pyramid_levels.h"
#include "meaning/image/voxel_size.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// An unnamed axis of up to this many values, if it is the shortest, may hold colours or channels.
constexpr std::int64_t kMaxUsualChannels = 4;
// An axis that is shorter than the others by more than this factor does not look like a volume's.
constexpr std::int64_t kMaxVolumeAspect = 32;
// A lower factor is enough if the axis is not the first, or has at most kMaxCommonChannels values.
constexpr std::int64_t kMaxDoubtfulAspect = 4;
constexpr std::int64_t kMaxCommonChannels = 8;
// More channels than this get no default names and colours, since a viewer would show them all.
constexpr std::int64_t kMaxDefaultChannels = 256;

// Whether this is a name that the TIFF reader generates for a sequence of pages (i), of files (f)
// or of unknown meaning (q).
bool is_sequence_name(const std::string& name) {
  return name.find_first_of("ifq") == 0 && name.find_first_not_of("0123456789", 1) == name.npos;
}

AxisList image_axes_of(AxisList axes) {
  const bool has_channels = std::ranges::count(axes, "c", &Axis::name) > 0;
  for (Axis& axis : axes) {
    if (axis.name == "s" && !has_channels) axis.name = "c";
    if (is_sequence_name(axis.name)) axis.name.clear();
  }
  return infer_image_axes(std::move(axes));
}

// How far to trust that a third spatial axis is one.
enum class Doubt {
  none,
  sequence,  // It may as well be time or positions, so it is not downsampled.
  channels,  // It may as well be colours or channels, and then the other axes may be wrong too.
};

// `stated` is the axis as the source and the user describe it, and `axes` are those of the image.
Doubt doubt_about(const Axis& stated, std::size_t at, const AxisList& axes, const Shape& shape) {
  if (!stated.type.empty() || stated.step || !axes[at].spatial() || shape[at] < 2 ||
      std::ranges::count_if(axes, &Axis::spatial) < 3) {
    return Doubt::none;
  }
  std::int64_t shortest_other = INT64_MAX;
  bool is_first = true;
  for (std::size_t other = 0; other < axes.size(); ++other) {
    if (other == at || !axes[other].spatial()) continue;
    shortest_other = std::min(shortest_other, shape[other]);
    is_first = is_first && at < other;
  }
  if (shape[at] <= kMaxUsualChannels && shape[at] < shortest_other) return Doubt::channels;
  const bool is_like_channels = !is_first || shape[at] <= kMaxCommonChannels;
  if (shape[at] < shortest_other / (is_like_channels ? kMaxDoubtfulAspect : kMaxVolumeAspect)) {
    return is_first ? Doubt::sequence : Doubt::channels;
  }
  return is_sequence_name(stated.name) ? Doubt::sequence : Doubt::none;
}

// The value of dims for the axes as taken. With `channels`, for that axis holding channels instead.
std::string dims_text(const AxisList& axes, std::optional<std::size_t> channels = {}) {
  AxisList named(axes.size());
  for (std::size_t at = 0; at < axes.size(); ++at) {
    if (!axes[at].spatial() && axes[at].type != "channel") named[at] = axes[at];
  }
  if (channels) named[*channels] = {"c", "channel"};
  const bool has_room = !channels || std::ranges::count(axes, "time", &Axis::type) == 0;
  std::string text;
  for (const Axis& axis : channels&& has_room ? infer_image_axes(named) : axes) {
    text += (text.empty() ? "" : ",") + axis.name;
  }
  return text;
}

// Returns the image's axes, with no type on those that must not be downsampled.
AxisList axes_to_downsample(const AxisList& stated, AxisList axes, const Shape& shape,
                            const Pyramid& pyramid, DatasetModel& dataset, const Call& call) {
  const AxisList image = axes;
  const char* const option = call.options().command_line ? "--dims " : "dims=";
  const char* const quote = call.options().command_line ? "" : "\"";
  for (std::size_t at = 0; at < axes.size(); ++at) {
    const Doubt doubt = doubt_about(stated[at], at, image, shape);
    if (doubt == Doubt::none) continue;
    if (doubt == Doubt::sequence) {
      axes[at].type.clear();
      dataset.guessed_dims.clear();
      for (const Axis& axis : image) dataset.guessed_dims.push_back(axis.name);
      dataset.axes =
          fmt::format("; {} is a guess, so it is not downsampled. If it is right, give {}{}{}{}",
                      image[at].name, option, quote, dims_text(image), quote);
      continue;
    }
    const std::string problem = fmt::format(
        "nothing says what the axis of length {0} in {1} is: colours, channels, time or depth. "
        "Name "
        "the axes, as in {2}{3}{4}{3} or {2}{3}{5}{3}.",
        shape[at], format_shape(shape), option, quote, dims_text(image, at), dims_text(image));
    const bool is_downsampled =
        !choose_halvings(image, shape, pyramid.levels, Halving::Rule::mean, call).empty();
    if (is_downsampled) fail(ErrorKind::invalid_argument, "{}", problem);
    dataset.warnings.add("", problem);
  }
  return axes;
}

// Returns the meaning as far as OME-Zarr can hold it, and warns of the rest. The attributes of the
// full resolution keep that.
Meaning fit_to_ome(Meaning meaning, const Shape& shape, const std::string& path,
                   DatasetModel& dataset) {
  const auto warn = [&](const std::string& what) {
    dataset.warnings.add(path, fmt::format("OME-Zarr cannot hold {}, which stays in the attributes "
                                           "of the full resolution",
                                           what));
  };
  if (!meaning.crs.empty()) warn("its coordinate system");
  for (Axis& axis : meaning.axes) {
    if (axis.shear != 0) warn("its rotation");
    if (find_unit(axis.unit) == nullptr && axis.unit.starts_with("degree")) axis.unit.clear();
    if (axis.step.value_or(1) > 0) continue;
    // Viewers need a positive scale. Mirroring keeps the distances between images.
    if (meaning.crs.empty()) warn(fmt::format("the descending direction of {:.40}", axis.name));
    axis.step = -axis.step.value_or(1);
    axis.origin = -axis.origin;
  }
  const std::optional<std::size_t> channels = channel_axis(meaning.axes);
  const std::int64_t count = channels ? shape[*channels] : 1;
  if (meaning.channels.empty() && !meaning.categories && count <= kMaxDefaultChannels) {
    meaning.channels.resize(count);
  }
  return meaning;
}

// The name of the source's file or folder, without endings such as ".ome.tif".
std::string name_from_location(const ArrayModel& array) {
  const auto* const stored = std::get_if<Array>(&array.source);
  const std::optional<Parent> parent = stored ? parent_of(stored->location()) : std::nullopt;
  if (!parent || parent->name.starts_with('.')) return {};
  std::string name = utf8_or_latin1(parent->name);
  for (const char* ending : {".zip", ".zarr", ".n5", ".npy", ".tiff", ".tif", ".svs", ".ome"}) {
    if (lowercase(name).ends_with(ending)) name.resize(name.rfind('.'));
  }
  return name;
}

Meaning build_image(const ArrayModel& source, Meaning meaning, const std::string& path,
                    const CopyOptions& options, DatasetModel& dataset, Call& call) {
  const Pyramid pyramid = options.pyramid.value_or(Pyramid{.levels = 1});
  AxisList stated = meaning.axes;
  meaning.axes = image_axes_of(stated);
  meaning.categories |= pyramid.labels;
  check_pyramid(pyramid, source.type(), dataset.format);
  check_shape(source.shape, source.type().size);
  apply_voxel_size(pyramid.voxel_size, meaning.axes);
  // A size for one axis shows that the user takes it for spatial. One size for all does not.
  if (has_size_for_each_axis(pyramid.voxel_size)) {
    for (std::size_t at = 0; at < stated.size(); ++at) stated[at].step = meaning.axes[at].step;
  }
  dataset.axes.clear();
  const AxisList taken = meaning.axes;
  const AxisList trusted = axes_to_downsample(stated, taken, source.shape, pyramid, dataset, call);

  const std::vector<int> order = image_order(taken);
  ArrayModel array = std::ranges::is_sorted(order) ? source : reordered(source, order);
  for (std::size_t at = 0; at < order.size(); ++at) meaning.axes[at] = taken[order[at]];
  if (!std::ranges::is_sorted(order)) {
    dataset.warnings.add(path,
                         fmt::format("OME-Zarr does not allow the axes ({}) in that order, so "
                                     "the image has them as ({})",
                                     format_axes(taken), format_axes(meaning.axes)));
  }
  dataset.axes.insert(0, format_axes(meaning.axes));
  if (const auto axis = channel_axis(meaning.axes);
      axis && std::ssize(meaning.channels) != array.shape[*axis]) {
    meaning.channels.clear();
  }
  name_channels(meaning, array.shape, options.channels);

  // The image's own metadata holds the rest, so the full resolution does not repeat it.
  const Meaning own = source.stored() != nullptr ? read_meaning(*source.stored()) : Meaning();
  Meaning of_array = meaning;
  of_array.name = own.name;
  of_array.categories = own.categories;
  if (own.channels.empty()) of_array.channels.clear();
  Meaning image = fit_to_ome(meaning, array.shape, path, dataset);
  const auto is_placed = [](const Axis& axis) { return axis.step || axis.origin != 0; };
  if (image.axes == meaning.axes && meaning.crs.empty() &&
      std::ranges::none_of(own.axes, is_placed)) {
    of_array.axes = named_axes(names_of_axes(meaning.axes), order.size());
  }
  write_array_meaning(of_array, source, array, dataset);
  if (dataset.format == Format::zarr2 && !meaning.missing.empty()) array.fill = meaning.missing[0];
  if (image.name.empty()) image.name = name_from_location(source);

  AxisList halved = image.axes;
  for (std::size_t at = 0; at < order.size(); ++at) halved[at].type = trusted[order[at]].type;
  std::vector<Halving> halvings =
      choose_halvings(halved, array.shape, pyramid.levels, halving_rule(image), call);
  skip_missing(image, halvings);
  for (const Halving& halving : halvings) {
    array.levels.push_back({member_path(path, std::to_string(array.levels.size() + 1)), halving});
  }
  array.role = ArrayModel::Role::image;
  dataset.groups[path] = {image_attributes(image, array.type(), halvings, dataset.format),
                          GroupModel::Role::image};
  dataset.arrays.emplace(member_path(path, "0"), std::move(array));
  return image;
}

}  // namespace

Meaning add_image(const ArrayModel& array, const std::string& path, const CopyOptions& options,
                  DatasetModel& dataset, Call& call) {
  return add_image(array, read_source_meaning(array, options, dataset, call).meaning, path, options,
                   dataset, call);
}

Meaning add_image(const ArrayModel& array, Meaning meaning, const std::string& path,
                  const CopyOptions& options, DatasetModel& dataset, Call& call) {
  try {
    return build_image(array, std::move(meaning), path, options, dataset, call);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    rethrow_with_name(dataset.source, error);
  }
}

}  // namespace headrace
