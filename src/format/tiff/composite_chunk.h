#pragma once

#include "codec/codec.h"
#include "format/tiff/page.h"

namespace headrace::tiff {

// A chunk that is made of several segments (strips or tiles), or of parts of them. So a chunk may
// be larger than a strip, and the pages of one array may have segments of different sizes.
struct CompositeChunk {
  struct Part {
    ByteRange range;  // In the chunk's object. Empty if the segment was never stored.
    Extents corner;   // From the chunk's, so perhaps negative.
    Extents extents;
  };

  CodecPointer codec;  // Of each segment.
  Extents extents = {};
  std::size_t pixel_size = 1;
  std::size_t segment_size = 1;  // Of a whole one, decoded.
  // Some writers fill the last strip up to this many rows.
  std::int64_t padded_rows = 0;
  std::vector<std::byte> fill = {};  // One value.
  std::vector<Part> parts = {};
};

// Decodes such a chunk segment by segment. Its pieces are in order only within each segment.
CodecPointer composite_chunk_codec(CompositeChunk composite);

}  // namespace headrace::tiff
