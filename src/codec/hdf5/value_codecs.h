// Codecs that convert the values of an HDF5 chunk to ours, once its filters have been undone. They
// do not use libhdf5.
#pragma once

#include <vector>

#include "base/dims.h"
#include "codec/codec.h"
#include "headrace/data_type.h"
#include "headrace/view.h"

namespace headrace::hdf5 {

// How a file stores a type, and which of our types it becomes.
struct StoredType {
  enum class Form {
    plain,         // As in memory.
    swapped,       // As in memory, but big-endian.
    terminated,    // Text that may have garbage after its first zero byte.
    spaced,        // Text, padded with spaces.
    fields,        // A compound with gaps, or with fields that are not plain.
    heap,          // The heap ID of a variable-length string.
    library_only,  // Only libhdf5 can convert it.
  };

  // The number of values in one element.
  std::size_t count() const;

  Form form = Form::plain;
  DataType type = {};
  std::size_t size = 0;                 // Of one stored value. Not known for Form::heap.
  Shape shape = {};                     // Not empty if each element is a small array of values.
  std::size_t offset = 0;               // Within its compound.
  std::vector<StoredType> fields = {};  // A complex number may have them too.
};

// Removes a compound's gaps, swaps big-endian fields, and pads text with zeros. The form must not
// be Form::heap or Form::library_only.
CodecPointer repack_codec(StoredType stored);

// Crops a chunk to the extents `kept` from its origin, and packs them densely.
CodecPointer crop_codec(const Dims& chunk, const Dims& kept, std::size_t value_size);

}  // namespace headrace::hdf5
