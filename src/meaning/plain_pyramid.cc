#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/selected_region.h"
#include "meaning/lone_level.h"
#include "meaning/multiscale.h"
#include "meaning/pyramids.h"
#include "meaning/voxel_size.h"
#include "node/array_state.h"
#include "node/transposed.h"

namespace headrace {
namespace {

// The letters that a TIFF file gets for its pages, its files and what it does not explain.
bool is_unexplained_tiff_axis(const std::string& name) {
  return name.find_first_of("ifq") == 0 && name.find_first_not_of("0123456789", 1) == name.npos;
}

ImageAxes axes_by_own_names(const ArrayModel& array) {
  const Metadata* const stored = array.stored();
  DimensionNames dims = array.dims;
  if (stored != nullptr && stored->format == Format::tiff) {
    const bool has_channels = std::ranges::count(dims, "c") > 0;
    for (auto& name : dims) {
      if (name == "s" && !has_channels) name = "c";
      if (name && is_unexplained_tiff_axis(*name)) name.reset();
    }
  }
  ImageAxes axes = image_axes(dims, array.shape.size());
  if (stored != nullptr) read_voxel_size(*stored, array.kept_axes(), axes);
  return axes;
}

// A part of an image keeps its place in it.
ImageAxes selected_axes(const ArrayModel& array, const ImageAxes& stated) {
  const SelectedRegion selected(std::get<Array>(array.source).state().region(), array.select);
  ImageAxes axes;
  for (const int own : array.kept_axes()) {
    ImageAxis& axis = axes.emplace_back(stated[own]);
    if (axis.type == "channel") continue;
    axis.origin += static_cast<double>(selected.region.window.start[own]) * axis.size.value_or(1);
  }
  return axes;
}

// `stated` are those of the image that the array is a level of, if it is.
ImageAxes axes_of_plain(const ArrayModel& array, const ImageAxes& stated) {
  const std::vector<int> kept = array.kept_axes();
  ImageAxes axes = stated.empty() ? ImageAxes() : selected_axes(array, stated);
  if (!make_an_image(axes)) axes = axes_by_own_names(array);
  for (std::size_t at = 0; at < axes.size() && kept[at] < std::ssize(array.select); ++at) {
    const auto step = static_cast<double>(std::get<Slice>(array.select[kept[at]]).step);
    if (std::optional<double>& size = axes[at].size) *size *= step;
  }
  return axes;
}

bool marks_missing_data(const ArrayModel& array) {
  const Json attributes = parse_json(array.attributes);
  return std::ranges::any_of(std::array{"_FillValue", "missing_value"}, [&](const char* key) {
    const Json* const value = find_member(attributes, key);
    return value != nullptr && value->is_number() && !std::isnan(value->get<double>());
  });
}

// The same values, with the selected axis `order[i]` as axis i.
ArrayModel reordered(const ArrayModel& array, const std::vector<int>& order) {
  const auto rank = static_cast<std::size_t>(array.stored()->grid.rank());
  const std::vector<int> kept = array.kept_axes();
  std::vector<int> all(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) all[axis] = static_cast<int>(axis);
  for (std::size_t at = 0; at < kept.size(); ++at) all[kept[at]] = kept[order[at]];
  Selection select;
  for (const int axis : all) {
    select.push_back(axis < std::ssize(array.select) ? array.select[axis] : Slice());
  }
  return {transposed(std::get<Array>(array.source), all), select};
}

}  // namespace

void add_plain_pyramid(ArrayModel array, Pyramid pyramid, DatasetModel& dataset, Call& call) {
  Multiscale made;
  try {
    const auto* const stored = std::get_if<Array>(&array.source);
    const LoneLevel level = stored != nullptr ? lone_level(*stored, call) : LoneLevel();
    pyramid.labels |= level.labels;
    const ImageAxes own = axes_of_plain(array, level.axes);
    const std::vector<int> order = image_order(own);
    ImageAxes axes;
    for (const int axis : order) axes.push_back(own[axis]);
    if (!std::ranges::is_sorted(order)) {
      array = reordered(array, order);
      array.reordered = true;
      dataset.warnings.add("",
                           fmt::format("OME-Zarr does not allow the axes ({}) in that order, so "
                                       "the image has them as ({})",
                                       format_axes(own), format_axes(axes)));
    }
    const std::int64_t last = array.shape.back();
    if (array.dims.empty() && axes.size() > 2 && (last == 3 || last == 4) &&
        array.shape[axes.size() - 3] > last) {
      dataset.warnings.add("", fmt::format("has no dimension names, so its axes are taken as ({}). "
                                           "If the last has colours, name it c.",
                                           format_axes(axes)));
    }
    made = design_multiscale(axes, array.shape, array.type(), pyramid, dataset.format, call);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    fail_about(dataset.source, error);
  }
  if (!pyramid.labels && !made.halvings.empty() && marks_missing_data(array)) {
    dataset.warnings.add(
        "", "marks missing data with a number, which the coarser levels average like any other");
  }
  array.dims = made.dims;
  array.role = ArrayModel::Role::image;
  for (const Halving& halving : made.halvings) {
    array.levels.push_back({std::to_string(array.levels.size() + 1), halving});
  }
  dataset.arrays.emplace("0", std::move(array));
  dataset.groups[""] = {made.attributes, GroupModel::Role::image};
}

}  // namespace headrace
