// Zarr v3's "data_type", including the extensions that zarr-python and TensorStore write.
#pragma once

#include "base/json.h"
#include "headrace/data_type.h"

namespace headrace {

DataType parse_zarr3_type(const Json& given);
// Throws ErrorKind::unsupported for a record with a field that is an array.
Json zarr3_type_to_json(const DataType& type);

}  // namespace headrace
