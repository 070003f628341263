#include "meaning/variables.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/strings.h"
#include "format/zarr/zarr_json.h"
#include "meaning/missing_value.h"
#include "meaning/phony_dimensions.h"

namespace headrace {
namespace {

// In Zarr v2, it is among the attributes only for a scalar.
constexpr const char* kScalarDimensions = "_ARRAY_DIMENSIONS";

bool is_fully_named(const ArrayModel& array) {
  return !array.dims.empty() && std::ranges::count(array.dims, std::optional<std::string>()) == 0;
}

bool is_in_netcdf_model(Format format) {
  return format == Format::netcdf || format == Format::hdf5;
}

void mark_variables(DatasetModel& dataset) {
  // A scalar in Zarr v3 has no names to go by, so it follows the arrays around it.
  std::set<std::string> with_unnamed;
  bool has_variables = false;
  bool has_others = false;
  for (const auto& [path, array] : dataset.arrays) {
    if (array.shape.empty()) continue;
    if (array.role == ArrayModel::Role::other && is_fully_named(array)) {
      has_variables = true;
    } else {
      has_others = true;
      with_unnamed.insert(parent_path(path));
    }
  }
  for (auto& [path, array] : dataset.arrays) {
    const Format format = array.stored()->format;
    if (array.role != ArrayModel::Role::other || format == Format::n5) continue;
    bool variable = is_in_netcdf_model(format) || is_fully_named(array);
    if (!variable && array.shape.empty()) {
      variable = format == Format::zarr2
                     ? parse_json(array.attributes).contains(kScalarDimensions)
                     : (has_variables || !has_others) && !with_unnamed.contains(parent_path(path));
    }
    if (!variable) continue;
    array.role = ArrayModel::Role::variable;
    dataset.for_xarray = true;
  }
}

// NetCDF's readers show a list of one as that value, in any HDF5 file.
void unwrap_single_values(Json& attributes) {
  for (Json& value : attributes) {
    if (value.is_array() && value.size() == 1 && !value[0].is_structured()) value = Json(value[0]);
  }
}

void convert_variable(const std::string& path, ArrayModel& array, DatasetModel& dataset) {
  const Format from = array.stored()->format;
  if (from == dataset.format) return;
  Json attributes = parse_json(array.attributes);
  if (from == Format::hdf5) unwrap_single_values(attributes);
  if (is_in_netcdf_model(from) && attributes.erase("least_significant_digit") > 0) {
    dataset.warnings.add(path,
                         "least_significant_digit is left out: it is a setting of NetCDF's writer, "
                         "which xarray would take for an attribute in Zarr");
  }
  if (from == Format::zarr2) {
    // NCZarr's records of how Zarr v2 holds the array, which xarray hides only there.
    std::vector<std::string> hidden = {kScalarDimensions};
    for (const auto& [key, value] : attributes.items()) {
      if (lowercase(key).starts_with("_nczarr")) hidden.push_back(key);
    }
    change_members(attributes, Json::object(), hidden);
  }
  if (dataset.format == Format::zarr2 && array.shape.empty()) {
    attributes[kScalarDimensions] = Json::array();
  }
  convert_missing_value(path, array, attributes, dataset);
  array.attributes = attributes_text(attributes);
}

}  // namespace

void convert_variables(const Tree& tree, DatasetModel& dataset, Call& call) {
  mark_variables(dataset);
  dataset.for_xarray |= is_in_netcdf_model(dataset.source_format);
  if (dataset.format == Format::n5) return;
  dataset.consolidated |= dataset.for_xarray;
  if (is_in_netcdf_model(dataset.source_format)) name_phony_dimensions(tree, dataset);
  for (auto& [path, array] : dataset.arrays) {
    call.check();
    if (array.role == ArrayModel::Role::variable) convert_variable(path, array, dataset);
  }
  if (dataset.source_format != Format::hdf5) return;
  for (auto& [path, group] : dataset.groups) {
    Json attributes = parse_json(group.attributes);
    unwrap_single_values(attributes);
    group.attributes = attributes_text(attributes);
  }
}

}  // namespace headrace
