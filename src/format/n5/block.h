// An N5 block: a header that gives its extents, then its encoded values.
#pragma once

#include <vector>

#include "format/locator.h"

namespace headrace {

// The size of the header that we write before a chunk. Zero for formats other than N5.
inline std::size_t header_size(const Metadata& metadata) {
  return metadata.format == Format::n5 ? 4 + 4 * static_cast<std::size_t>(metadata.grid.rank()) : 0;
}

std::vector<std::byte> n5_header(const Dims& extents);

// Implements open_object() for N5. The header sets StoredObject::header, and `extents` and `codecs`
// if the block is smaller than a chunk.
StoredObject open_n5_block(Store& store, const Metadata& metadata, std::int64_t number,
                           const OpenOptions& options, Call& call);

// Crops a chunk at the array's edge in place: packs the extents `kept` from its origin, and
// shortens `chunk` to them. The chunk is in C order, and split into `planes` byte planes. Returns
// false and changes nothing if a non-zero value would be lost, since another writer may have grown
// the array.
bool crop_block(MutableBytes& chunk, std::size_t planes, const Dims& extents, const Dims& kept);

}  // namespace headrace
