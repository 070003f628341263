// A page is one image in a file. It is stored in segments, which are its strips or its tiles.
#pragma once

#include <map>
#include <string_view>

#include "format/tiff/file.h"
#include "headrace/data_type.h"

namespace headrace::tiff {

// Depth, height and width, in pixels.
using Extents = std::array<std::int64_t, 3>;

enum class SampleFormat {
  unsigned_integer = 1,
  signed_integer = 2,
  floating = 3,
  complex_integer = 5,
  complex = 6
};

// libtiff decodes `fax` and all that follow it.
enum class Compression { none, lzw, packbits, deflate, zstd, lzma, fax, jpeg, webp, lerc };

// A page's extents and samples. Pages must agree in these to be stacked.
struct Pixels {
  // The samples of a pixel are either interleaved within each segment, or planar: each sample then
  // has its own layer of segments.
  std::int64_t interleaved() const { return planar ? 1 : samples; }
  std::int64_t layers() const { return planar ? samples : 1; }
  friend auto operator<=>(const Pixels&, const Pixels&) = default;

  Extents extents = {};
  std::int64_t samples = 1;
  bool planar = false;
  std::int64_t bits = 1;
  SampleFormat format = SampleFormat::unsigned_integer;
};

// How a page's segments are encoded.
struct Coding {
  friend bool operator==(const Coding&, const Coding&) = default;

  Compression compression = Compression::none;
  std::string_view label;
  int predictor = 1;
  bool reversed_bits = false;  // FillOrder 2: the bits of each stored byte are reversed.
  bool big_endian = false;
  // The remaining members are passed on to libtiff.
  std::map<Tag, std::vector<std::uint64_t>> tags;
  std::string jpeg_tables;
};

struct Page {
  // The number of segments along each axis of one layer, and in the whole page.
  Extents segments_along() const;
  std::int64_t segments() const;
  // The extents of a segment. The last strip ends with the image, but a tile is always whole.
  Extents extents_of(std::int64_t number) const;
  // The size of one row of a segment: after decompressing, and after converting to values.
  std::size_t stored_row() const;
  std::size_t row() const;
  // The size of the whole image as decompressed strips.
  std::uint64_t stored_size() const;
  // Whether decompressing alone gives the values, in the file's byte order.
  bool plain() const;

  std::uint64_t directory = 0;
  Pixels pixels;
  DataType type;
  Coding coding;
  bool tiled = false;
  Extents segment = {};  // Of a whole strip or tile.
  std::int64_t rows_per_strip = 0;  // As stated, which may be more than the image has.
  Field offsets;
  std::optional<Field> sizes;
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

}  // namespace headrace::tiff
