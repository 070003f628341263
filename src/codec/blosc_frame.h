// The layout of a blosc frame, which BloscReader and BloscWriter share.
//
// - A frame is a 16-byte header, a table with the offset of each block, and the blocks in any
//   order. Every block but the last decodes to `block_size` bytes, and each can be decoded alone.
// - A block is one or more streams, each with its stored size in front. A stream whose stored size
//   equals its decoded size is not compressed.
// - A byte shuffle works within each block. If the block has one stream for each byte of a value,
//   the streams are its byte planes. If it has one stream, the planes follow one another in that.
// - A frame that would not shrink is marked kUncompressed. It has no table, only the bytes, which
//   are unshuffled whatever the other flags say.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.h"

namespace headrace {

struct BloscHeader {
  static constexpr std::size_t kSize = 16;
  // c-blosc's limits on splitting a block into streams. A reader must use the same, because the
  // number of streams is not stored.
  static constexpr std::size_t kMaxStreams = 16;
  static constexpr std::size_t kMinStreamSize = 128;

  // The bits of `flags`.
  static constexpr std::uint8_t kByteShuffle = 0x01;
  static constexpr std::uint8_t kUncompressed = 0x02;
  static constexpr std::uint8_t kBitShuffle = 0x04;
  static constexpr std::uint8_t kOneStream = 0x10;
  static constexpr int kCompressorShift = 5;
  enum class Compressor : std::uint8_t { blosclz, lz4, snappy, zlib, zstd };

  // Parses and validates the header. `stored_size` is that of the chunk, which may include padding.
  static BloscHeader parse(Bytes start, std::uint64_t stored_size);
  void write(std::byte* out) const;

  bool has(std::uint8_t flag) const { return (flags & flag) != 0; }
  Compressor compressor() const { return static_cast<Compressor>(flags >> kCompressorShift); }
  std::size_t blocks() const { return ceil_div(size, block_size); }
  std::size_t table_end() const { return kSize + blocks() * sizeof(std::uint32_t); }
  // The decoded size of the block with this index.
  std::size_t size_of(std::size_t block) const;
  // How many streams a block of this size has: one for each byte of a value, or just one.
  std::size_t streams(std::size_t size_of_block) const;

  std::uint8_t flags = 0;
  std::size_t value_size = 1;
  std::size_t size = 0;  // Decoded.
  std::size_t block_size = 1;
  std::size_t frame_size = 0;  // Stored, including the header.
};

}  // namespace headrace
