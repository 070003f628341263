// Reads a page's compression and predictor, and chooses the codecs for them.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "codec/raw.h"
#include "codec/registry.h"
#include "codec/tiff/codecs.h"
#include "codec/tiff/jpeg2000.h"
#include "codec/tiff/libtiff_codec.h"
#include "format/tiff/page.h"

namespace headrace::tiff {
namespace {

constexpr std::uint64_t kYCbCr = 6;
// Limits on the JPEG tables and on the other tags that are kept for libtiff, since they are held
// for every cached page.
constexpr std::uint64_t kMaxJpegTablesSize = 64 * kKiB;
constexpr std::uint64_t kMaxTagValues = 8;
// The libraries decode a segment whole, so its size must be limited.
constexpr std::uint64_t kMaxLibrarySegmentSize = 1 * kGiB;

// A value of the Compression tag. Those without a `compression` are listed only to name them in
// errors.
struct Scheme {
  std::uint64_t code;
  std::string_view label;
  std::optional<Compression> compression = {};
};

constexpr auto kSchemes = std::to_array<Scheme>({
    {1, "none", Compression::none},
    {2, "ccitt-rle", Compression::fax},
    {3, "ccitt-group3", Compression::fax},
    {4, "ccitt-group4", Compression::fax},
    {5, "lzw", Compression::lzw},
    {6, "old-style JPEG"},
    {7, "jpeg", Compression::jpeg},
    {8, "zlib", Compression::deflate},
    {22610, "JPEG XR"},
    {32773, "packbits", Compression::packbits},
    {32909, "PixarLog"},
    {32946, "zlib", Compression::deflate},
    {33003, "jpeg2000", Compression::jpeg2000},
    {33004, "jpeg2000", Compression::jpeg2000},
    {33005, "jpeg2000", Compression::jpeg2000},
    {34661, "JBIG"},
    {34676, "SGILog"},
    {34677, "SGILog"},
    {34712, "jpeg2000", Compression::jpeg2000},
    {34887, "lerc", Compression::lerc},
    {34892, "lossy DNG JPEG"},
    {34925, "lzma", Compression::lzma},
    {34926, "zstd", Compression::zstd},
    {34927, "WebP under its withdrawn code"},
    {34933, "PNG"},
    {34934, "JPEG XR"},
    {50000, "zstd", Compression::zstd},
    {50001, "webp", Compression::webp},
    {50002, "JPEG XL"},
    {50013, "zlib", Compression::deflate},
    {52546, "JPEG XL"},
    {65000, "EER"},
    {65001, "EER"},
    {65002, "EER"},
});

bool needs_library(Compression compression) { return compression >= Compression::fax; }

Coding coding_of(const File& file, std::uint64_t code) {
  const auto found = std::ranges::find(kSchemes, code, &Scheme::code);
  const Scheme scheme = found == kSchemes.end() ? Scheme{code, "unknown"} : *found;
  if (!scheme.compression) {
    file.refuse(
        ErrorKind::unsupported,
        "its compression ({}, code {}) is not supported. Save it with deflate, zstd or LZW.",
        scheme.label, code);
  }
  if (needs_library(*scheme.compression) && scheme.compression != Compression::jpeg2000 &&
      !libtiff_supports(code)) {
    file.refuse(ErrorKind::unsupported,
                "its compression ({}) was left out of this build of headrace or of its libtiff",
                scheme.label);
  }
  return {.compression = *scheme.compression, .label = scheme.label};
}

int read_predictor(File& file, const Directory& directory, const Page& page, Compression scheme) {
  const std::uint64_t predictor = file.number(directory, Tag::predictor, 1);
  if (predictor <= 1) return 1;
  if (scheme == Compression::none || (needs_library(scheme) && scheme != Compression::lerc)) {
    // No writer applies it then, but some carry the tag over from the file that they read.
    file.warn("names a predictor, which is ignored because its compression takes none");
    return 1;
  }
  const bool whole = std::cmp_equal(page.pixels.bits, 8 * page.type.size) && page.type.size <= 8;
  const bool known =
      predictor == 2 || (predictor == 3 && page.pixels.format == SampleFormat::floating);
  if (!whole || !known || scheme == Compression::lerc) {
    file.refuse(ErrorKind::unsupported,
                "the predictor {} is not supported with its compression and samples of {} bits",
                predictor, page.pixels.bits);
  }
  return static_cast<int>(predictor);
}

void refuse_subsampling(File& file, const Directory& directory, const Page& page,
                        Compression scheme) {
  if (file.number(directory, Tag::photometric, 1) != kYCbCr || page.pixels.samples < 3) return;
  if ((scheme == Compression::jpeg || scheme == Compression::jpeg2000) && !page.pixels.planar)
    return;
  const Field* const field = directory.find(Tag::subsampling);
  if (field != nullptr && file.numbers(*field, 0, 2) == std::vector<std::uint64_t>{1, 1}) return;
  file.refuse(ErrorKind::unsupported,
              "subsampled YCbCr is supported only as interleaved JPEG. tiff2rgba converts it.");
}

void read_library_tags(File& file, const Directory& directory, const Page& page, Coding& coding) {
  for (const Tag tag : {Tag::compression, Tag::photometric, Tag::t4_options, Tag::t6_options,
                        Tag::extra_samples, Tag::subsampling, Tag::lerc_parameters}) {
    if (const Field* const field = directory.find(tag)) {
      coding.tags[tag] = file.numbers(*field, 0, kMaxTagValues);
    }
  }
  const Field* const tables = directory.find(Tag::jpeg_tables);
  if (tables != nullptr && tables->count <= kMaxJpegTablesSize)
    coding.jpeg_tables = file.bytes(*tables);

  if (page.segment[0] * page.segment[1] * page.row() > kMaxLibrarySegmentSize) {
    file.refuse(ErrorKind::unsupported, "its {} strips or tiles are larger than 1 GiB",
                coding.label);
  }
  if (coding.compression == Compression::lerc && coding.big_endian) {
    file.refuse(ErrorKind::unsupported,
                "is big-endian LERC, whose byte order differs from writer to writer");
  }
  if (coding.compression == Compression::jpeg2000 &&
      (page.pixels.format > SampleFormat::signed_integer || page.pixels.bits > 32)) {
    file.refuse(ErrorKind::unsupported, "JPEG 2000 with {} is not supported", page.type.name());
  }
  // libtiff packs such samples in pairs, and drops one that is left over.
  if (coding.compression == Compression::jpeg && page.pixels.bits != 8 &&
      (page.pixels.bits != 12 || page.segment[2] * page.pixels.interleaved() % 2 != 0)) {
    file.refuse(ErrorKind::unsupported, "JPEG with {} bits and rows of {} pixels is not supported",
                page.pixels.bits, page.segment[2]);
  }
}

CodecPointer decompressor(const Page& page) {
  switch (page.coding.compression) {
    case Compression::none:
      return raw_codec();
    case Compression::lzw:
      return lzw_codec();
    case Compression::packbits:
      return packbits_codec();
    case Compression::deflate:
    case Compression::zstd:
    case Compression::lzma:
      return make_codec(page.coding.label, Json::object(), {});
    default:
      return libtiff_codec(page);
  }
}

}  // namespace

Coding read_coding(File& file, const Directory& directory, const Page& page) {
  Coding coding = coding_of(file, file.number(directory, Tag::compression, 1));
  const Compression scheme = coding.compression;
  coding.predictor = read_predictor(file, directory, page, scheme);
  coding.reversed_bits =
      scheme != Compression::jpeg && file.number(directory, Tag::fill_order, 1) == 2;
  coding.big_endian = file.big_endian() && page.type.size > 1;
  refuse_subsampling(file, directory, page, scheme);
  if (needs_library(scheme)) read_library_tags(file, directory, page, coding);
  return coding;
}

CodecPointer segment_codec(const Page& page, bool swapped) {
  // It yields values, where the others yield rows as they would be stored without compression.
  if (page.coding.compression == Compression::jpeg2000) return jpeg2000_codec(page, swapped);
  CodecPointer codec = decompressor(page);
  if (page.plain() && page.coding.big_endian == swapped) return codec;
  return row_codec(page, std::move(codec), swapped);
}

}  // namespace headrace::tiff
