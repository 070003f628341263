// Reads the attributes of a group or a dataset.
#pragma once

#include <string>
#include <vector>

#include "format/hdf5/library.h"

namespace headrace::hdf5 {

bool has_attribute(hid_t object, const char* name);
// Both return an empty list if the attribute is missing or has another type.
std::vector<std::string> texts_in(hid_t object, const char* name);
std::vector<std::int32_t> integers_in(hid_t object, const char* name);

// Whether a dataset is a dimension scale.
bool is_scale(hid_t dataset);

// Returns the attributes in the form of Metadata::attributes, without the internal ones of
// dimension scales and NetCDF. Those that JSON cannot hold are left out, and named in `warnings`.
// If `types` is given, it receives the value for Metadata::attribute_types.
std::string read_attributes(hid_t object, bool netcdf, std::vector<std::string>& warnings,
                            std::string* types = nullptr);

}  // namespace headrace::hdf5
