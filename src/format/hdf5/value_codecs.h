// What turns the values of a chunk, once its filters are undone, into ours.
#pragma once

#include "base/dims.h"
#include "codec/codec.h"
#include "format/hdf5/types.h"

namespace headrace::hdf5 {

// Closes a compound's gaps, turns its bytes around and pads text with zeros. Not for Form::heap or
// Form::odd.
CodecPointer repack_codec(StoredType stored);

// Keeps `kept` of a chunk, from its corner on, packed densely.
CodecPointer crop_codec(const Dims& chunk, const Dims& kept, std::size_t value_size);

}  // namespace headrace::hdf5
