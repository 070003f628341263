#include "format/tiff/page.h"

#include <algorithm>
#include <bit>

namespace headrace::tiff {
namespace {

using Kind = DataType::Kind;

// These keep sizes and offsets within 64 bits, and a segment within Grid's limit on a chunk.
constexpr double kMaxPageSize = 0x1p60;
constexpr double kMaxSegmentSize = 0x1p40;
// A row that needs converting is held whole, so its size must be limited.
constexpr std::size_t kMaxConvertedRowSize = 1 * kGiB;
// How many entries of a segment table dense_start() holds at a time.
constexpr std::int64_t kTableBatch = 4096;

std::int64_t extent(File& file, const Directory& directory, Tag tag, std::uint64_t fallback,
                    const char* what, std::uint64_t max = UINT32_MAX) {
  const std::uint64_t value = file.number(directory, tag, fallback);
  if (value == 0 || value > max) {
    file.refuse(ErrorKind::damaged, "the page at byte {} has {} as its {}", directory.offset, value,
                what);
  }
  return static_cast<std::int64_t>(value);
}

void require_equal_samples(File& file, const Directory& directory, const Pixels& pixels) {
  for (const Tag tag : {Tag::bits, Tag::sample_format}) {
    const Field* const field = directory.find(tag);
    if (field == nullptr) continue;
    const auto values = file.numbers(*field, 0, pixels.samples);
    if (std::ranges::count(values, values.front()) != std::ssize(values)) {
      file.refuse(ErrorKind::unsupported, "the samples of its pixels differ in size or type");
    }
  }
}

DataType type_of(const File& file, const Pixels& pixels) {
  const std::int64_t bits = pixels.bits;
  const std::size_t size = std::bit_ceil(static_cast<std::size_t>(bits + 7) / 8);
  const bool whole = bits == 8 * static_cast<std::int64_t>(size);
  const SampleFormat format = pixels.format;
  if (bits == 24 && format != SampleFormat::floating && !file.big_endian()) {
    file.refuse(
        ErrorKind::unsupported,
        "is little-endian with samples of 24 bits, whose byte order differs from writer to writer");
  }
  if (bits <= 32 || bits == 64) {
    if (format == SampleFormat::unsigned_integer) {
      return {.kind = bits == 1 ? Kind::boolean : Kind::unsigned_integer, .size = size};
    }
    if (format == SampleFormat::signed_integer) return {.kind = Kind::signed_integer, .size = size};
    if (format == SampleFormat::floating && whole && size > 1) {
      return {.kind = Kind::floating, .size = size};
    }
    if (format == SampleFormat::complex_integer && whole && size > 2) {
      return {.kind = Kind::complex, .size = 2 * size};
    }
  }
  if (format == SampleFormat::complex && (bits == 64 || bits == 128)) {
    return {.kind = Kind::complex, .size = size};
  }
  file.refuse(ErrorKind::unsupported, "samples of {} bits with SampleFormat {} are not supported",
              bits, static_cast<int>(format));
}

double bytes_in(const Extents& extents, std::int64_t samples, const DataType& type) {
  auto bytes = static_cast<double>(samples * type.size);
  for (const std::int64_t length : extents) bytes *= static_cast<double>(length);
  return bytes;
}

void read_segment_shape(File& file, const Directory& directory, Page& page) {
  const Extents& image = page.pixels.extents;
  page.tiled = directory.find(Tag::tile_width) != nullptr;
  if (page.tiled) {
    page.segment = {extent(file, directory, Tag::tile_depth, 1, "tile depth"),
                    extent(file, directory, Tag::tile_height, 0, "tile height"),
                    extent(file, directory, Tag::tile_width, 0, "tile width")};
  } else {
    const std::uint64_t rows = file.number(directory, Tag::rows_per_strip, 0);
    page.rows_per_strip =
        rows == 0 || rows > INT32_MAX ? image[1] : static_cast<std::int64_t>(rows);
    page.segment = {1, std::min(page.rows_per_strip, image[1]), image[2]};
  }
  if (bytes_in(image, page.pixels.samples, page.type) > kMaxPageSize ||
      bytes_in(page.segment, page.pixels.interleaved(), page.type) > kMaxSegmentSize) {
    file.refuse(ErrorKind::unsupported, "a page of {} is too large, or its strips or tiles are",
                describe(page));
  }
}

void read_tables(const File& file, const Directory& directory, Page& page) {
  const auto either = [&](Tag tiles, Tag strips) {
    return directory.find(tiles) != nullptr ? directory.find(tiles) : directory.find(strips);
  };
  const Field* const offsets = either(Tag::tile_offsets, Tag::strip_offsets);
  const Field* const sizes = either(Tag::tile_sizes, Tag::strip_sizes);
  std::uint64_t listed = offsets == nullptr ? 0 : offsets->count;
  if (sizes != nullptr) {
    listed = std::min(listed, sizes->count);
    page.sizes = *sizes;
  } else if (page.coding.compression != Compression::none) {
    listed = 0;
  }
  const auto needed = static_cast<std::uint64_t>(page.segments());
  if (offsets == nullptr || listed < needed || needed > file.pinned_file().size()) {
    file.refuse(ErrorKind::damaged, "the page at byte {} needs {} {}, but does not list them all",
                directory.offset, needed, page.tiled ? "tiles" : "strips");
  }
  page.offsets = *offsets;
}

std::uint64_t decompressed_size(const Page& page, std::int64_t number) {
  const Extents extents = page.extents_of(number);
  return extents[0] * extents[1] * page.stored_row();
}

}  // namespace

Pixels read_pixels(File& file, const Directory& directory) {
  constexpr std::uint64_t kUndefinedFormat = 4;
  const std::uint64_t format = file.number(directory, Tag::sample_format, 1);
  Pixels pixels = {
      .extents = {extent(file, directory, Tag::depth, 1, "depth"),
                  extent(file, directory, Tag::height, 0, "height"),
                  extent(file, directory, Tag::width, 0, "width")},
      .samples = extent(file, directory, Tag::samples, 1, "samples per pixel", UINT16_MAX),
      .bits = extent(file, directory, Tag::bits, 1, "bits per sample", UINT16_MAX),
      .format = static_cast<SampleFormat>(
          format == kUndefinedFormat ? 1 : std::min<std::uint64_t>(format, UINT16_MAX))};
  pixels.planar =
      pixels.samples > 1 && extent(file, directory, Tag::planar, 1, "planar configuration", 2) == 2;
  return pixels;
}

Page read_page(File& file, const Directory& directory) {
  Page page;
  page.directory = directory.offset;
  page.pixels = read_pixels(file, directory);
  require_equal_samples(file, directory, page.pixels);
  page.type = type_of(file, page.pixels);
  read_segment_shape(file, directory, page);
  page.coding = read_coding(file, directory, page);
  if (page.row() > kMaxConvertedRowSize && !page.plain()) {
    file.refuse(ErrorKind::unsupported, "its rows are longer than 1 GiB");
  }
  read_tables(file, directory, page);
  return page;
}

std::vector<ByteRange> read_segments(File& file, const Page& page, std::int64_t first,
                                     std::int64_t count) {
  count = std::min(count, page.segments() - first);
  const std::vector<std::uint64_t> offsets = file.numbers(page.offsets, first, count);
  std::vector<std::uint64_t> sizes;
  if (page.sizes) sizes = file.numbers(*page.sizes, first, count);
  std::vector<ByteRange> ranges(count);
  for (std::int64_t i = 0; i < count; ++i) {
    ranges[i] = {offsets[i], page.sizes ? sizes[i] : decompressed_size(page, first + i)};
  }
  return ranges;
}

std::optional<std::uint64_t> dense_start(File& file, const Page& page) {
  if (page.tiled || page.coding.compression != Compression::none) return std::nullopt;
  const std::uint64_t start = read_segments(file, page, 0, 1).front().offset;
  if (start == 0 || start > file.pinned_file().size()) return std::nullopt;
  std::uint64_t end = start;
  for (std::int64_t number = 0; number < page.segments();) {
    for (const ByteRange& range : read_segments(file, page, number, kTableBatch)) {
      const std::uint64_t size = decompressed_size(page, number++);
      if (range.offset != end || range.size < size) return std::nullopt;
      end += size;
    }
  }
  return start;
}

std::string describe(const Page& page) {
  const auto [depth, height, width] = page.pixels.extents;
  return fmt::format("{}{} x {} pixels of {}{}{}", depth > 1 ? fmt::format("{} x ", depth) : "",
                     height, width,
                     page.pixels.samples > 1 ? fmt::format("{} ", page.pixels.samples) : "",
                     page.pixels.planar ? "planar " : "", page.type.name());
}

}  // namespace headrace::tiff
