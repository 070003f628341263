#pragma once

#include <string>
#include <vector>

#include "format/hdf5/library.h"

namespace headrace::hdf5 {

bool has_attribute(hid_t object, const char* name);
// These are empty if the attribute is missing or of another kind.
std::vector<std::string> texts_in(hid_t object, const char* name);
std::vector<std::int32_t> integers_in(hid_t object, const char* name);

// Whether a dataset is a dimension scale.
bool is_scale(hid_t dataset);

// As in Metadata, without the bookkeeping of dimension scales and of NetCDF. Those that JSON cannot
// hold are left out, and named in `warnings`.
// `types` receives AttributeJson::types().
std::string read_attributes(hid_t object, bool netcdf, std::vector<std::string>& warnings,
                            std::string* types = nullptr);

}  // namespace headrace::hdf5
