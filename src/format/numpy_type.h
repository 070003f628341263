// NumPy's description of a data type, as Zarr v2 and .npy files hold it: a code such as "<u2", or
// a list of [name, description] and [name, description, shape].
#pragma once

#include <cstddef>

#include "base/json.h"
#include "codec/codec.h"
#include "format/record_layout.h"

namespace headrace {

// A data type, and how its values are laid out in storage.
struct StoredType {
  DataType type;
  bool swapped = false;  // As in Metadata.
  // The stored size of one value. It exceeds `type.size` for a record with padding.
  std::size_t size = 0;
  // Converts a record with padding or big-endian fields, and goes first in the chain. Null for
  // other types.
  CodecPointer codec;
  RecordLayout layout;  // The stored layout that `codec` converts from.
};

// Fields without a name, of a type such as "|V4", are padding. "|O" is refused, since only a codec
// can say what the objects are.
StoredType parse_numpy_type(const Json& description);

// A record is described as packed and little-endian, and a type of variable length as "|O".
Json numpy_type_to_json(const DataType& type, bool swapped);

}  // namespace headrace
