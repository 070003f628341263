// Strings that are read as text of a fixed length, which is NumPy's "U". A record can hold no other
// text, in NumPy as in Zarr.
#pragma once

#include "base/bytes.h"
#include "headrace/data_type.h"

namespace headrace::hdf5 {

// The number of variable-length strings in one value of this type, at any depth.
std::size_t count_strings(const DataType& type);

// Returns `type` with each variable-length string replaced by text, or bytes, of length one.
DataType with_fixed_strings(const DataType& type);

// Lengthens the strings of `fixed`, which came from with_fixed_strings(type), until they hold those
// in `values`. Throws ErrorKind::unsupported if a record becomes too large.
void widen_to_fit(DataType& fixed, const DataType& type, Bytes values);

// Converts `values` from `type` to `fixed`, whose strings must be long enough. Bytes of a fixed
// length may become text too. `out` must be zeroed. Throws ErrorKind::damaged for text that is not
// UTF-8.
void convert_strings(const DataType& type, Bytes values, const DataType& fixed, MutableBytes out);

}  // namespace headrace::hdf5
