// An N5 block: a header that gives its extents, then its encoded values.
#pragma once

#include <vector>

#include "format/locator.h"

namespace headrace {

// What comes before a chunk that we write. Zero for other formats.
inline std::size_t header_size(const Metadata& metadata) {
  return metadata.format == Format::n5 ? 4 + 4 * static_cast<std::size_t>(metadata.grid.rank()) : 0;
}

std::vector<std::byte> n5_header(const Dims& extents);

// As open_object().
StoredObject open_n5_block(Store& store, const Metadata& metadata, std::int64_t number,
                           const OpenOptions& options, Call& call);

// Packs the corner `kept` of a chunk in C order, which has this many byte planes, and shortens
// `chunk` to that. False, with no change, if anything but zeros would be lost: another writer may
// have grown the array.
bool cut_block(MutableBytes& chunk, std::size_t planes, const Dims& extents, const Dims& kept);

}  // namespace headrace
