// Arrays that are stored as one run of bytes. The engine reads them as uncompressed chunks, called
// bands, each of which is itself one run of bytes.
#pragma once

#include "format/locator.h"
#include "store/pinned_file.h"

namespace headrace {

// Returns the shape of bands of at most `size` bytes, or of one value if that is larger.
Shape band_shape(const Shape& shape, const Dims& order, std::size_t value_size, std::size_t size);

// Returns where the band with this number lies, counted from the array's first value. The last band
// along an axis may be short.
ByteRange band_range(const Metadata& metadata, std::int64_t number);

// Where an array's values lie in its file.
struct Contiguous {
  std::uint64_t offset = 0;
  // The bytes from one index of the slowest axis to the next, if other data lies in between.
  std::optional<std::uint64_t> stride = {};
  // Codecs to apply to each band. They must not change the size of any whole number of values.
  std::vector<CodecPointer> codecs = {};
};

// Sets `grid`, `codecs`, `locator` and `has_native_chunks` in `metadata`, whose `type` and `order`
// must be set. Bytes that are missing from the file are an error only when they are read.
void lay_out_contiguous(const PinnedFile& file, const Shape& shape, const Contiguous& where,
                        Metadata& metadata);

}  // namespace headrace
