#pragma once

#include "base/json.h"
#include "format/metadata.h"
#include "format/record_layout.h"

namespace headrace {

// Takes the spellings of both Zarr versions, and those that their writers really used.
Fill parse_fill(const Json& value, const DataType& type);
// The same for a record whose bytes, if that is how it is spelled, are laid out like this.
Fill parse_fill(const Json& value, const DataType& type, const RecordLayout& layout);

// Zarr v2 has only one NaN, so a payload is lost there. Text that is not Unicode gets U+FFFD.
Json fill_to_json(const Fill& fill, const DataType& type, Format format);

}  // namespace headrace
