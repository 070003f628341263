// Makes a new OME-Zarr image, with a pyramid, from a single array.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "base/units.h"
#include "base/utf8.h"
#include "dataset/array_conversion.h"
#include "dataset/image/image_axes.h"
#include "dataset/image/pyramid.h"
#include "dataset/image/pyramid_levels.h"
#include "format/grid.h"
#include "meaning/conventions.h"
#include "store/open_store.h"

namespace headrace {
namespace {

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
  const auto [taken, trusted, guess, warning] =
      choose_image_axes(meaning.axes, source.shape, pyramid, call);
  meaning.categories |= pyramid.labels;
  check_pyramid(pyramid, source.type(), dataset.format);
  check_shape(source.shape, source.type().size);
  if (!warning.empty()) dataset.warnings.add("", warning);
  if (!guess.empty() && dataset.guessed_dims.empty()) {
    for (const Axis& axis : taken) dataset.guessed_dims.push_back(axis.name);
  }

  const std::vector<int> order = image_order(taken);
  ArrayModel array = std::ranges::is_sorted(order) ? source : reordered(source, order);
  for (std::size_t at = 0; at < order.size(); ++at) meaning.axes[at] = taken[order[at]];
  if (!std::ranges::is_sorted(order)) {
    dataset.warnings.add(path,
                         fmt::format("OME-Zarr does not allow the axes ({}) in that order, so "
                                     "the image has them as ({})",
                                     format_axes(taken), format_axes(meaning.axes)));
  }
  dataset.axes = format_axes(meaning.axes) + (guess.empty() ? "" : "; " + guess);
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
