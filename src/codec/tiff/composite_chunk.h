#pragma once

#include "codec/codec.h"
#include "codec/tiff/page_layout.h"

namespace headrace::tiff {

// A chunk that is assembled from several segments (strips or tiles), or from parts of them. This
// lets a chunk be larger than a strip, and the pages of one array have segments of different sizes.
struct CompositeChunk {
  // A segment that overlaps the chunk.
  struct Part {
    ByteRange range;  // In the chunk's object. Empty if the segment was never stored.
    Extents corner;   // Relative to the chunk's origin, so it may be negative.
    Extents extents;
  };

  CodecPointer codec;  // Decodes one segment.
  Extents extents = {};
  std::size_t pixel_size = 1;
  std::size_t segment_size = 1;  // The decoded size of a whole segment.
  // Some writers pad the last strip to this many rows. If a short strip does not decode at its own
  // height, it is tried again at this one.
  std::int64_t padded_rows = 0;
  std::vector<std::byte> fill = {};  // One value.
  std::vector<Part> parts = {};
};

// Decodes such a chunk segment by segment. Its pieces are in ascending order only within each
// segment.
CodecPointer composite_chunk_codec(CompositeChunk composite);

}  // namespace headrace::tiff
