// The attribute _FillValue as xarray spells it. In Zarr v3, it has floats in base64.
#pragma once

#include <optional>

#include "base/json.h"
#include "format/metadata.h"

namespace headrace {

// Returns nothing if the type cannot hold the value.
std::optional<Fill> parse_fill_attribute(const Json& value, const DataType& type, Format format);
// Returns null if xarray cannot read one of this type or value.
Json to_zarr3_attribute(const Fill& fill, const DataType& type);

}  // namespace headrace
