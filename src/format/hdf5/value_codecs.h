// Codecs that convert the values of an HDF5 chunk to ours, once its filters have been undone. They
// do not use libhdf5.
#pragma once

#include "base/dims.h"
#include "codec/codec.h"
#include "format/hdf5/types.h"

namespace headrace::hdf5 {

// Removes a compound's gaps, swaps big-endian fields, and pads text with zeros. The form must not
// be Form::heap or Form::library_only.
CodecPointer repack_codec(StoredType stored);

// Crops a chunk to the extents `kept` from its origin, and packs them densely.
CodecPointer crop_codec(const Dims& chunk, const Dims& kept, std::size_t value_size);

}  // namespace headrace::hdf5
