// Converts a fill value of any type to and from Zarr's "fill_value".
#pragma once

#include "base/json.h"
#include "format/metadata.h"
#include "format/record_layout.h"

namespace headrace {

// Accepts the spellings of both Zarr versions, and the non-standard ones that known writers
// produce. Throws ErrorKind::damaged if the type cannot hold the value.
Fill parse_fill(const Json& value, const DataType& type);
// The same, but a record that is given as raw bytes is taken to have this layout.
Fill parse_fill(const Json& value, const DataType& type, const RecordLayout& layout);

// Zarr v2 has only one NaN, so a NaN's payload is lost there. Invalid Unicode becomes U+FFFD.
Json fill_to_json(const Fill& fill, const DataType& type, Format format);

}  // namespace headrace
