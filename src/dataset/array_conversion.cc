#include "dataset/array_conversion.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "dataset/ome/ome_conversion.h"
#include "dataset/xarray_variables.h"
#include "meaning/conventions.h"

namespace headrace {
namespace {

ArrayFacts source_facts(const ArrayModel& array) {
  const Metadata* const stored = array.stored();
  return {stored != nullptr ? stored->format : Format::npy, array.type(), array.source_shape()};
}

// A group has no shape, so the length of its list of voxel sizes stands for the number of axes.
void reverse_group_lists(GroupModel& group) {
  Json attributes = parse_json(group.attributes);
  const std::size_t rank = numbers_in(find_member(attributes, "resolution")).size();
  if (rank == 0) return;
  for (const char* key : {"resolution", "units", "offset", "axes"}) {
    const Json* const list = list_member(attributes, key);
    if (list != nullptr && list->size() == rank)
      std::reverse(attributes[key].begin(), attributes[key].end());
  }
  group.attributes = attributes_text(attributes);
}

// Reverses the lists of voxel sizes in the copy of a group into or out of N5.
void convert_axis_order(DatasetModel& dataset, Call& call) {
  if ((dataset.source_format == Format::n5) == (dataset.format == Format::n5)) return;
  for (auto& [path, group] : dataset.groups) reverse_group_lists(group);
  for (auto& [path, array] : dataset.arrays) {
    call.check();
    Meaning meaning = read_meaning(*array.stored());
    // convert_xarray_variables() sees to the missing value.
    meaning.missing.clear();
    write_array_meaning(meaning, array, array, dataset);
  }
}

}  // namespace

std::vector<std::string> axis_names(const std::vector<std::string>& dims,
                                    std::initializer_list<std::size_t> ranks) {
  const std::size_t letters = dims.size() == 1 ? dims.front().size() : 0;
  if (letters < 2 || std::ranges::count(ranks, letters) == 0) return dims;
  std::vector<std::string> names;
  for (const char letter : dims.front()) names.emplace_back(1, letter);
  return names;
}

MeaningInContext read_source_meaning(const ArrayModel& array, const CopyOptions& options,
                                     DatasetModel& dataset, Call& call) {
  const Shape shape = array.source_shape();
  MeaningInContext source = {{.axes = AxisList(shape.size())}};
  if (const auto* stored = std::get_if<Array>(&array.source)) {
    source = read_meaning_in_context(*stored, options.pyramid.has_value(), dataset.warnings, call);
  }
  // If the selection drops an axis, the names may also be for those that remain.
  const std::vector<std::string> names =
      axis_names(options.dims, {array.shape.size(), shape.size()});
  const bool names_selection = names.size() == array.shape.size() && names.size() != shape.size();
  try {
    if (!names_selection) rename_axes(source.meaning, shape, names);
    source.meaning = selected_meaning(std::move(source.meaning), shape, array.select);
    if (names_selection) rename_axes(source.meaning, array.shape, names);
  } catch (const Error& error) {
    rethrow_with_name(dataset.source, error);
  }
  return source;
}

void write_array_meaning(const Meaning& meaning, const ArrayModel& original, ArrayModel& array,
                         const DatasetModel& dataset) {
  Json attributes = parse_json(array.attributes);
  write_meaning(meaning, original.stored() != nullptr ? original.stored()->dims : DimensionNames(),
                source_facts(original), {dataset.format, array.type(), array.shape}, attributes);
  array.attributes = attributes_text(attributes);
  if (DimensionNames names = names_of_axes(meaning.axes); !names.empty()) {
    array.dims = std::move(names);
  }
}

void add_single_array(ArrayModel array, const CopyOptions& options, bool joins_group,
                      DatasetModel& dataset, Call& call) {
  auto [meaning, is_variable] = read_source_meaning(array, options, dataset, call);
  try {
    name_channels(meaning, array.shape, options.channels);
  } catch (const Error& error) {
    rethrow_with_name(dataset.source, error);
  }
  const Metadata* const stored = array.stored();
  const bool is_named = std::ranges::count(meaning.axes, "", &Axis::name) == 0;
  // xarray can open an array only as a member of a group. Elsewhere the fill value is kept.
  dataset.for_xarray = joins_group && is_named && stored != nullptr &&
                       (is_variable || stored->format != Format::zarr2);
  // Without CF's other attributes, nothing says that a default fill value marks missing data.
  const bool has_default_fill = stored != nullptr && stored->format == Format::zarr2 &&
                                stored->fill == Fill({}, stored->type) &&
                                meaning.packing == Packing() &&
                                read_meaning(*stored).missing.empty();
  // convert_variable() sees to a variable's missing value.
  if (dataset.for_xarray || has_default_fill) meaning.missing.clear();
  write_array_meaning(meaning, array, array, dataset);
  if (dataset.for_xarray) {
    array.role = ArrayModel::Role::variable;
    convert_variable("", array, dataset);
  } else if (dataset.format == Format::zarr2 && !meaning.missing.empty()) {
    array.fill = meaning.missing.front();
  }
  dataset.arrays.emplace("", std::move(array));
}

DatasetModel converted_dataset(const Tree& tree, Format format, Call& call) {
  DatasetModel dataset = make_dataset_model(tree, format);
  convert_ome(dataset, call);
  convert_axis_order(dataset, call);
  convert_xarray_variables(tree, dataset, call);
  return dataset;
}

}  // namespace headrace
