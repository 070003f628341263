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

// Writes blosc frames. For lz4 and zstd it compresses the streams itself, which keeps one context
// for all of them and lets it take byte planes as they are. c-blosc writes every other kind.
class BloscWriter {
 public:
  explicit BloscWriter(BloscSettings settings) : settings_(std::move(settings)) {}

  static std::size_t max_encoded(std::size_t size);
  // No writer, this or c-blosc, makes larger blocks with these settings.
  std::size_t largest_block(std::size_t size) const;
  std::size_t memory(std::size_t size) const;
  bool takes_planes(std::size_t value_size) const;
  // As in Codec.
  std::size_t encode(Bytes in, bool split, MutableBytes out, Workspace& workspace) const;

  const BloscSettings& settings() const { return settings_; }

 private:
  bool compresses_itself() const;
  int zstd_level() const;
  BloscHeader header_for(std::size_t size) const;
  // Zero if `out` has no room for it.
  std::size_t write_stream(Bytes in, MutableBytes out, Workspace& workspace) const;
  std::size_t encode_with_library(Bytes in, MutableBytes out) const;

  BloscSettings settings_;
};

}  // namespace headrace
