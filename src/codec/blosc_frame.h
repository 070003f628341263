// The layout of a blosc frame: a header, a table of where each block starts, and the blocks in any
// order. A block is one or more streams, each with its size in front; a stream that would not
// shrink is stored as it is. A frame that would not shrink has no table, only the plain bytes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.h"

namespace headrace {

struct BloscHeader {
  static constexpr std::size_t kSize = 16;
  static constexpr std::size_t kMostStreams = 16;
  static constexpr std::size_t kShortestStream = 128;

  static constexpr std::uint8_t kByteShuffle = 0x01;
  static constexpr std::uint8_t kPlain = 0x02;
  static constexpr std::uint8_t kBitShuffle = 0x04;
  static constexpr std::uint8_t kOneStream = 0x10;
  static constexpr int kCompressorShift = 5;
  enum class Compressor : std::uint8_t { blosclz, lz4, snappy, zlib, zstd };

  // Checks the header against the stored size, which may include padding.
  static BloscHeader parse(Bytes start, std::uint64_t stored_size);
  void write(std::byte* out) const;

  bool has(std::uint8_t flag) const { return (flags & flag) != 0; }
  Compressor compressor() const { return static_cast<Compressor>(flags >> kCompressorShift); }
  std::size_t blocks() const { return ceil_div(size, block_size); }
  std::size_t table_end() const { return kSize + blocks() * sizeof(std::uint32_t); }
  std::size_t size_of(std::size_t block) const;
  // How many streams a block of this size has: one for each byte of a value, or just one.
  std::size_t streams(std::size_t size_of_block) const;

  std::uint8_t flags = 0;
  std::size_t value_size = 1;
  std::size_t size = 0;
  std::size_t block_size = 1;
  std::size_t frame_size = 0;
};

}  // namespace headrace
