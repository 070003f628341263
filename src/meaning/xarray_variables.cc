#include "meaning/xarray_variables.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/strings.h"
#include "format/zarr/zarr_json.h"

namespace headrace {
namespace {

// In Zarr v2, this attribute holds the dimension names. It is parsed into Metadata::dims, so it
// remains among the attributes only for a scalar.
constexpr const char* kArrayDimensions = "_ARRAY_DIMENSIONS";

bool is_fully_named(const ArrayModel& array) {
  return !array.dims.empty() && std::ranges::count(array.dims, std::optional<std::string>()) == 0;
}

bool is_netcdf_or_hdf5(Format format) { return format == Format::netcdf || format == Format::hdf5; }

// An array is a variable if it is not part of an image, and either comes from NetCDF or HDF5 or has
// a name for every axis.
void mark_variables(DatasetModel& dataset) {
  // A scalar in Zarr v3 has no dimension names, so the other arrays decide whether it is a
  // variable.
  std::set<std::string> groups_with_others;
  bool has_variables = false;
  bool has_others = false;
  for (const auto& [path, array] : dataset.arrays) {
    if (array.shape.empty()) continue;
    if (array.role == ArrayModel::Role::other && is_fully_named(array)) {
      has_variables = true;
    } else {
      has_others = true;
      groups_with_others.insert(parent_path(path));
    }
  }
  for (auto& [path, array] : dataset.arrays) {
    const Format format = array.stored()->format;
    if (array.role != ArrayModel::Role::other || format == Format::n5) continue;
    bool variable = is_netcdf_or_hdf5(format) || is_fully_named(array);
    if (!variable && array.shape.empty()) {
      if (format == Format::zarr2) {
        variable = parse_json(array.attributes).contains(kArrayDimensions);
      } else {
        variable =
            (has_variables || !has_others) && !groups_with_others.contains(parent_path(path));
      }
    }
    if (!variable) continue;
    array.role = ArrayModel::Role::variable;
    dataset.for_xarray = true;
  }
}

// Replaces each list of one value with that value, as NetCDF readers do for any HDF5 file.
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
  if (is_netcdf_or_hdf5(from) && attributes.erase("least_significant_digit") > 0) {
    dataset.warnings.add(path,
                         "least_significant_digit is left out: it is a setting of NetCDF's writer, "
                         "which xarray would take for an attribute in Zarr");
  }
  if (from == Format::zarr2) {
    // Drops NCZarr's bookkeeping attributes, which xarray hides only in Zarr v2.
    std::vector<std::string> hidden = {kArrayDimensions};
    for (const auto& [key, value] : attributes.items()) {
      if (lowercase(key).starts_with("_nczarr")) hidden.push_back(key);
    }
    change_members(attributes, Json::object(), hidden);
  }
  if (dataset.format == Format::zarr2 && array.shape.empty()) {
    attributes[kArrayDimensions] = Json::array();
  }
  convert_missing_value(path, array, attributes, dataset);
  array.attributes = attributes_text(attributes);
}

}  // namespace

void convert_xarray_variables(const Tree& tree, DatasetModel& dataset, Call& call) {
  mark_variables(dataset);
  dataset.for_xarray |= is_netcdf_or_hdf5(dataset.source_format);
  if (dataset.format == Format::n5) return;
  dataset.consolidated |= dataset.for_xarray;
  if (is_netcdf_or_hdf5(dataset.source_format)) name_phony_dimensions(tree, dataset);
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
