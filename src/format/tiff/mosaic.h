#pragma once

#include "codec/codec.h"
#include "format/tiff/page.h"

namespace headrace::tiff {

// A chunk that is made of several segments, or of parts of them. So a chunk need not be as small
// as a strip, and pages need not be cut alike.
struct Mosaic {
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

// Its pieces are in order only within each segment.
CodecPointer mosaic_codec(Mosaic mosaic);

}  // namespace headrace::tiff
