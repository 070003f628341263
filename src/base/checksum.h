// The checksums that codecs and file formats use.
#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace headrace {

// CRC-32C (Castagnoli). To continue a checksum, pass the result so far as `before`.
std::uint32_t crc32c(Bytes data, std::uint32_t before = 0);

// As in zlib.
std::uint32_t crc32(Bytes data, std::uint32_t before = 0);
std::uint32_t adler32(Bytes data);
// HDF5's variant: words are big-endian, and a sum is zero only if all the words are.
std::uint32_t fletcher32(Bytes data);
// Bob Jenkins' hashlittle().
std::uint32_t lookup3(Bytes data, std::uint32_t seed);
std::uint32_t xxhash32(Bytes data, std::uint32_t seed);

}  // namespace headrace
