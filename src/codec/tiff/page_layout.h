// What a codec needs to know about a TIFF page, which is one image that is stored in segments:
// strips or tiles. format/tiff/page.h reads this from a file.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/data_type.h"

namespace headrace::tiff {

// The tags that we read.
enum class Tag : std::uint16_t {
  subfile_type = 254,
  old_subfile_type = 255,
  width = 256,
  height = 257,
  bits = 258,
  compression = 259,
  photometric = 262,
  fill_order = 266,
  description = 270,
  strip_offsets = 273,
  samples = 277,
  rows_per_strip = 278,
  strip_sizes = 279,
  x_resolution = 282,
  y_resolution = 283,
  planar = 284,
  t4_options = 292,
  t6_options = 293,
  resolution_unit = 296,
  predictor = 317,
  tile_width = 322,
  tile_height = 323,
  tile_offsets = 324,
  tile_sizes = 325,
  extra_samples = 338,
  sample_format = 339,
  jpeg_tables = 347,
  subsampling = 530,
  depth = 32997,
  tile_depth = 32998,
  stk_planes = 33629,
  lsm_info = 34412,
  gdal_nodata = 42113,
  lerc_parameters = 50674,
};

// Depth, height and width, in pixels.
using Extents = std::array<std::int64_t, 3>;

enum class SampleFormat {
  unsigned_integer = 1,
  signed_integer = 2,
  floating = 3,
  complex_integer = 5,
  complex = 6
};

// libtiff decodes `fax` and all that follow it, except for `jpeg2000`, which OpenJPEG decodes.
enum class Compression {
  none,
  lzw,
  packbits,
  deflate,
  zstd,
  lzma,
  fax,
  jpeg,
  webp,
  lerc,
  jpeg2000
};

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
  // The remaining members are passed on to those libraries.
  std::map<Tag, std::vector<std::uint64_t>> tags;
  std::string jpeg_tables;
};

// How a page divides its pixels into segments, and how it encodes them.
struct PageLayout {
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

  Pixels pixels;
  DataType type;
  Coding coding;
  bool tiled = false;
  Extents segment = {};             // Of a whole strip or tile.
  std::int64_t rows_per_strip = 0;  // As stated, which may be more than the image has.
};

}  // namespace headrace::tiff
