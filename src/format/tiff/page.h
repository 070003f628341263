// One image in a file. Its strips or tiles are its segments.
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

// From `fax` on, libtiff decodes them.
enum class Compression { none, lzw, packbits, deflate, zstd, lzma, fax, jpeg, webp, lerc };

// What pages must have in common to be stacked.
struct Pixels {
  // The samples that lie together in a segment, and the layers of segments that hold them all.
  std::int64_t interleaved() const { return planar ? 1 : samples; }
  std::int64_t layers() const { return planar ? samples : 1; }
  friend auto operator<=>(const Pixels&, const Pixels&) = default;

  Extents extents = {};
  std::int64_t samples = 1;
  bool planar = false;
  std::int64_t bits = 1;
  SampleFormat format = SampleFormat::unsigned_integer;
};

struct Coding {
  friend bool operator==(const Coding&, const Coding&) = default;

  Compression compression = Compression::none;
  std::string_view label;
  int predictor = 1;
  bool reversed_bits = false;
  bool big_endian = false;
  // The rest is for libtiff.
  std::map<Tag, std::vector<std::uint64_t>> tags;
  std::string jpeg_tables;
};

struct Page {
  // The segments along each axis of one layer, and in all.
  Extents segments_along() const;
  std::int64_t segments() const;
  // A strip ends with the image, and a tile does not.
  Extents extents_of(std::int64_t number) const;
  // The bytes in a row of a segment, as decompressed and as values.
  std::size_t stored_row() const;
  std::size_t row() const;
  // The bytes in the image, as decompressed strips.
  std::uint64_t stored_size() const;
  // Whether decompressing gives the values, in the file's byte order.
  bool plain() const;

  std::uint64_t directory = 0;
  Pixels pixels;
  DataType type;
  Coding coding;
  bool tiled = false;
  Extents segment = {};
  std::int64_t rows_per_strip = 0;  // As stated, which may be more than the image has.
  Field offsets;
  std::optional<Field> sizes;
};

Pixels read_pixels(File& file, const Directory& directory);
// Refuses what cannot be decoded.
Page read_page(File& file, const Directory& directory);

// Where some of the segments lie. One that was never stored has offset and size zero.
std::vector<ByteRange> read_segments(File& file, const Page& page, std::int64_t first,
                                     std::int64_t count);
// Where the image starts, if it is one run of uncompressed bytes.
std::optional<std::uint64_t> dense_start(File& file, const Page& page);

// Such as "512 x 512 pixels of 3 uint8".
std::string describe(const Page& page);

}  // namespace headrace::tiff
