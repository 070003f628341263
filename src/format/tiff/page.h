// A page is one image in a file. It is stored in segments, which are its strips or its tiles.
#pragma once

#include <map>
#include <string_view>

#include "codec/codec.h"
#include "codec/tiff/page_layout.h"
#include "format/tiff/file.h"
#include "headrace/data_type.h"

namespace headrace::tiff {

// A page's layout, and where its directory and its segment table lie in the file.
struct Page : PageLayout {
  std::uint64_t directory = 0;
  Field offsets;               // Of the segments.
  std::optional<Field> sizes;  // Only an uncompressed page may lack them.
};

Pixels read_pixels(File& file, const Directory& directory);
// Throws for a page that we cannot decode.
Page read_page(File& file, const Directory& directory);

// Reads the byte ranges of up to `count` segments, starting at `first`. A segment that was never
// stored has offset and size zero.
std::vector<ByteRange> read_segments(File& file, const Page& page, std::int64_t first,
                                     std::int64_t count);
// Returns the image's offset, if it is one run of uncompressed bytes.
std::optional<std::uint64_t> dense_start(File& file, const Page& page);

// Describes the page for messages, such as "512 x 512 pixels of 3 uint8".
std::string describe(const Page& page);

// Reads how a page is encoded. The page's pixels, type and segment shape must be set. Throws for an
// encoding that segment_codec() cannot decode.
Coding read_coding(File& file, const Directory& directory, const Page& page);

// Decodes any whole number of a segment's rows to values, which are big-endian if `swapped`.
CodecPointer segment_codec(const Page& page, bool swapped);

}  // namespace headrace::tiff
