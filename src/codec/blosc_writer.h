#pragma once

#include <string>

#include "codec/blosc_frame.h"
#include "codec/workspace.h"

namespace headrace {

struct BloscSettings {
  enum class Shuffle { none, byte, bit };

  std::string compressor;
  int level = 5;
  Shuffle shuffle = Shuffle::byte;
  std::size_t value_size = 1;
  std::size_t block_size = 0;  // Zero leaves it to the writer.
};

// Writes blosc frames. For lz4 and zstd it compresses the streams itself, which reuses one library
// context for all of them and lets it take byte planes as they are.
//
// Invariants:
// - Split input holds the planes of the whole chunk, one after another. A block's streams are the
//   matching slices of those planes, so nothing needs shuffling.
// - This class never shuffles. c-blosc writes the frame if the input needs a shuffle, and for the
//   other compressors and level 0.
// - A frame never exceeds max_encoded(). If the streams do not fit, it is written again as an
//   uncompressed frame, for which the planes are interleaved.
class BloscWriter {
 public:
  explicit BloscWriter(BloscSettings settings) : settings_(std::move(settings)) {}

  static std::size_t max_encoded(std::size_t size);
  // An upper bound on the block size that this class or c-blosc chooses with these settings.
  std::size_t largest_block(std::size_t size) const;
  // The memory for encoding `size` bytes, as in CodecTraits::encode_memory.
  std::size_t memory(std::size_t size) const;
  bool takes_planes(std::size_t value_size) const;
  // As in Codec.
  std::size_t encode(Bytes in, bool split, MutableBytes out, Workspace& workspace) const;

  const BloscSettings& settings() const { return settings_; }

 private:
  bool compresses_itself() const;
  int zstd_level() const;
  BloscHeader header_for(std::size_t size) const;
  // Writes one stream with its size in front. Returns the bytes written, or zero if `out` is too
  // small.
  std::size_t write_stream(Bytes in, MutableBytes out, Workspace& workspace) const;
  std::size_t encode_with_library(Bytes in, MutableBytes out) const;

  BloscSettings settings_;
};

}  // namespace headrace
