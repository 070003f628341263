#include "dataset/xarray_variables.h"

#include <algorithm>
#include <array>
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
// a name for every axis. Most N5 arrays with names are images, so those need a _FillValue too.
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
    if (array.role != ArrayModel::Role::other) continue;
    if (format == Format::n5 && !parse_json(array.attributes).contains("_FillValue")) continue;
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

// AnnData and MuData have a convention of their own, which is the same in HDF5 and in Zarr. Files
// from before AnnData 0.8 have no mark on their root.
bool is_anndata(const DatasetModel& dataset) {
  return parse_json(dataset.groups.at("").attributes).contains("encoding-type") ||
         lowercase(dataset.source).ends_with(".h5ad");
}

// Replaces each list of one value with that value, if `is_single` holds for its name.
void unwrap_single_values(Json& attributes, bool (*is_single)(std::string_view)) {
  for (const auto& [name, value] : attributes.items()) {
    if (value.is_array() && value.size() == 1 && !value[0].is_structured() && is_single(name)) {
      value = Json(value[0]);
    }
  }
}

// In NetCDF every attribute is a list, and a list of one is shown as its value. The HDF5 reader
// does that where it finds NetCDF's marks, but in old files only some members have those.
void unwrap_netcdf_attributes(DatasetModel& dataset) {
  const auto unwrap = [](std::string& text) {
    Json attributes = parse_json(text);
    unwrap_single_values(attributes, [](std::string_view) { return true; });
    text = attributes_text(attributes);
  };
  for (auto& [path, group] : dataset.groups) unwrap(group.attributes);
  for (auto& [path, array] : dataset.arrays) unwrap(array.attributes);
}

// Whether xarray decodes a variable by this attribute, and needs one value there. Fortran programs
// and HDF-EOS write these to HDF5 as lists of one.
bool is_cf_encoding(std::string_view name) {
  constexpr std::array kNames = {"_FillValue", "_Unsigned", "scale_factor", "add_offset",  "units",
                                 "calendar",   "bounds",    "coordinates",  "grid_mapping"};
  return std::ranges::find(kNames, name) != kNames.end();
}

}  // namespace

void convert_variable(const std::string& path, ArrayModel& array, DatasetModel& dataset) {
  if (dataset.format != Format::zarr2 && dataset.format != Format::zarr3) return;
  const Format from = array.stored()->format;
  Json attributes = parse_json(array.attributes);
  if (from == Format::hdf5) unwrap_single_values(attributes, is_cf_encoding);
  if (from == Format::netcdf && attributes.erase("least_significant_digit") > 0) {
    dataset.warnings.add(path,
                         "least_significant_digit is left out: it is a setting of NetCDF's writer, "
                         "which xarray would take for an attribute in Zarr");
  }
  if (from == Format::zarr2 && dataset.format == Format::zarr3) {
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
  if (from != dataset.format) convert_missing_value(path, array, attributes, dataset);
  array.attributes = attributes_text(attributes);
}

void convert_xarray_variables(const Tree& tree, DatasetModel& dataset, Call& call) {
  if (dataset.source_format == Format::hdf5 && is_anndata(dataset)) {
    dataset.consolidated = dataset.format != Format::n5;  // As AnnData writes it.
    return;
  }
  mark_variables(dataset);
  dataset.for_xarray |= is_netcdf_or_hdf5(dataset.source_format);
  if (dataset.format == Format::n5) return;
  dataset.consolidated |= dataset.for_xarray;
  if (is_netcdf_or_hdf5(dataset.source_format)) name_phony_dimensions(tree, dataset);
  const auto has_format = [&](Format format) {
    return dataset.source_format == format ||
           std::ranges::any_of(dataset.arrays, [&](const auto& entry) {
             return entry.second.stored()->format == format;
           });
  };
  if (has_format(Format::netcdf) && has_format(Format::hdf5)) unwrap_netcdf_attributes(dataset);
  for (auto& [path, array] : dataset.arrays) {
    call.check();
    if (array.role == ArrayModel::Role::variable) convert_variable(path, array, dataset);
  }
}

}  // namespace headrace
