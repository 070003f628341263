// Decoders for the registered HDF5 filters that have a framing of their own. They do not use
// libhdf5.
#pragma once

#include "codec/codec.h"

namespace headrace::hdf5 {

CodecPointer lzf_filter();
CodecPointer lz4_filter();

enum class BitshuffleCompressor { none = 0, lz4 = 2, zstd = 3 };
// `block` counts values, and zero stands for the filter's default.
CodecPointer bitshuffle_filter(std::size_t value_size, std::size_t block,
                               BitshuffleCompressor compressor);

}  // namespace headrace::hdf5
