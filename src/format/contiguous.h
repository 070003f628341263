// Arrays that are stored as one run of bytes, which the engine sees as uncompressed chunks.
#pragma once

#include "format/locator.h"
#include "store/pinned_file.h"

namespace headrace {

// Chunks of at most about `size` bytes, each of which is one run of a dense block.
Shape band_shape(const Shape& shape, const Dims& order, std::size_t value_size, std::size_t size);

// Where the chunk with this number lies in a dense block that has such chunks. The last one along
// an axis may be short.
ByteRange band_range(const Metadata& metadata, std::int64_t number);

struct Contiguous {
  std::uint64_t offset = 0;
  // From one index of the slowest axis to the next, if other data lies in between.
  std::optional<std::uint64_t> stride = {};
  // Codecs that keep the size of any whole number of values.
  std::vector<CodecPointer> codecs = {};
};

// Sets `grid`, `codecs`, `locator` and `real_chunks`, given `type` and `order`. Bytes that are
// missing from the file are an error only when they are read.
void lay_out_contiguous(const PinnedFile& file, const Shape& shape, const Contiguous& where,
                        Metadata& metadata);

}  // namespace headrace
