// Makes a new OME-Zarr image, with a pyramid, from a single array.
#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/selected_region.h"
#include "meaning/ome_parent.h"
#include "meaning/pyramid.h"
#include "meaning/pyramid_levels.h"
#include "meaning/voxel_size.h"
#include "node/array_state.h"
#include "node/transposed.h"

namespace headrace {
namespace {

// Whether this is a name that the TIFF reader generates for an axis of pages (i), of files (f) or
// of unknown meaning (q). Such a name says nothing about the axis's type.
bool is_generic_tiff_axis(const std::string& name) {
  return name.find_first_of("ifq") == 0 && name.find_first_not_of("0123456789", 1) == name.npos;
}

// Infers the axes from the array's own dimension names and attributes.
AxisList axes_from_array(const ArrayModel& array) {
  const Metadata* const stored = array.stored();
  DimensionNames dims = array.dims;
  if (stored != nullptr && stored->format == Format::tiff) {
    const bool has_channels = std::ranges::count(dims, "c") > 0;
    for (auto& name : dims) {
      if (name == "s" && !has_channels) name = "c";
      if (name && is_generic_tiff_axis(*name)) name.reset();
    }
  }
  AxisList axes = infer_image_axes(dims, array.shape.size());
  if (stored != nullptr) read_voxel_size(*stored, array.kept_axes(), axes);
  return axes;
}

// Returns the axes that the selection keeps. Their origins move to the start of the selection, so
// that a crop keeps its physical position.
AxisList selected_axes(const ArrayModel& array, const AxisList& stated) {
  const SelectedRegion selected(std::get<Array>(array.source).state().region(), array.select);
  AxisList axes;
  for (const int source_axis : array.kept_axes()) {
    Axis& axis = axes.emplace_back(stated[source_axis]);
    if (axis.type == "channel") continue;
    axis.origin +=
        static_cast<double>(selected.region.window.start[source_axis]) * axis.step.value_or(1);
  }
  return axes;
}

// Returns the axes of the selected array. `stated` holds the axes of the enclosing image, if the
// array is one of its levels. A step in the selection multiplies the voxel size.
AxisList choose_image_axes(const ArrayModel& array, const AxisList& stated) {
  const std::vector<int> kept = array.kept_axes();
  AxisList axes = stated.empty() ? AxisList() : selected_axes(array, stated);
  if (!can_be_image_axes(axes)) axes = axes_from_array(array);
  for (std::size_t at = 0; at < axes.size() && kept[at] < std::ssize(array.select); ++at) {
    const auto step = static_cast<double>(std::get<Slice>(array.select[kept[at]]).step);
    if (std::optional<double>& size = axes[at].step) *size *= step;
  }
  return axes;
}

// Whether an attribute declares a number other than NaN as the missing value.
bool marks_missing_data(const ArrayModel& array) {
  const Json attributes = parse_json(array.attributes);
  return std::ranges::any_of(std::array{"_FillValue", "missing_value"}, [&](const char* key) {
    const Json* const value = find_member(attributes, key);
    return value != nullptr && value->is_number() && !std::isnan(value->get<double>());
  });
}

// Returns the array transposed, so that its selected axis `order[i]` becomes axis i.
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

void add_pyramid_from_array(ArrayModel array, Pyramid pyramid, DatasetModel& dataset, Call& call) {
  Multiscale multiscale;
  try {
    const auto* const stored = std::get_if<Array>(&array.source);
    const ParentImage level = stored != nullptr ? find_parent_image(*stored, call) : ParentImage();
    pyramid.labels |= level.labels;
    const AxisList source_axes = choose_image_axes(array, level.axes);
    const std::vector<int> order = image_order(source_axes);
    AxisList axes;
    for (const int axis : order) axes.push_back(source_axes[axis]);
    if (!std::ranges::is_sorted(order)) {
      array = reordered(array, order);
      array.reordered = true;
      dataset.warnings.add("",
                           fmt::format("OME-Zarr does not allow the axes ({}) in that order, so "
                                       "the image has them as ({})",
                                       format_axes(source_axes), format_axes(axes)));
    }
    // A last axis of 3 or 4 values may be RGB or RGBA, but without names it is treated as spatial.
    const std::int64_t last = array.shape.back();
    if (array.dims.empty() && axes.size() > 2 && (last == 3 || last == 4) &&
        array.shape[axes.size() - 3] > last) {
      dataset.warnings.add("", fmt::format("has no dimension names, so its axes are taken as ({}). "
                                           "If the last has colours, name it c.",
                                           format_axes(axes)));
    }
    multiscale = make_multiscale(axes, array.shape, array.type(), pyramid, dataset.format, call);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    rethrow_with_name(dataset.source, error);
  }
  if (!pyramid.labels && !multiscale.halvings.empty() && marks_missing_data(array)) {
    dataset.warnings.add(
        "", "marks missing data with a number, which the coarser levels average like any other");
  }
  array.dims = multiscale.dims;
  array.role = ArrayModel::Role::image;
  for (const Halving& halving : multiscale.halvings) {
    array.levels.push_back({std::to_string(array.levels.size() + 1), halving});
  }
  dataset.arrays.emplace("0", std::move(array));
  dataset.groups[""] = {multiscale.attributes, GroupModel::Role::image};
}

}  // namespace headrace
