#include "format/zip/decoder.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "codec/decompressor.h"
#include "runtime/unmetered.h"

namespace headrace::zip {
namespace {

constexpr std::uint16_t kDeflate = 8;
constexpr std::uint16_t kBzip2 = 12;
constexpr std::uint16_t kLzma = 14;
constexpr std::uint16_t kZstd = 93;
constexpr std::uint16_t kXz = 95;

// What the highest usual levels of xz and zstd need. Memory is planned before any entry's header is
// read, so a higher limit would raise the least memory of every large entry.
constexpr std::size_t kMaxWindowSize = 64 * kMiB;

// An LZMA entry starts with the writer's version (2 bytes), the size of the properties (2), and the
// properties: the coder's settings (1) and the size of the window (4).
constexpr std::size_t kLzmaHeaderSize = 9;
constexpr std::size_t kLzmaPropertiesSize = 5;

std::unique_ptr<Decompressor> decompressor_for(std::uint16_t method) {
  if (method == kDeflate) return raw_deflate_decompressor();
  if (method == kBzip2) return bz2_decompressor();
  if (method == kZstd) return zstd_decompressor();
  return method == kXz ? xz_decompressor() : lzma_decompressor();
}

// The header of an .lzma file for the same stream: the properties, then 8 bytes for the size.
std::array<std::byte, kLzmaPropertiesSize + 8> to_lzma_file_header(Bytes header,
                                                                   std::uint64_t size) {
  if (load<std::uint16_t>(&header[2]) != kLzmaPropertiesSize) {
    fail(ErrorKind::damaged, "is not a valid LZMA stream");
  }
  // No match reaches back beyond the entry's start, so a larger window would be wasted.
  const auto window =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(load<std::uint32_t>(&header[5]), size));
  std::array<std::byte, kLzmaPropertiesSize + 8> converted{};
  // All ones is an unknown size, with which liblzma accepts an end marker but needs none.
  converted.fill(std::byte{0xff});
  converted[0] = header[4];
  std::memcpy(&converted[1], &window, sizeof(window));
  return converted;
}

}  // namespace

void require_method(const EntryInfo& info) {
  const std::uint16_t method = info.method;
  if (std::ranges::count(std::array{kStored, kDeflate, kBzip2, kLzma, kZstd, kXz}, method) > 0) {
    return;
  }
  std::string name = fmt::format("method {}", method);
  if (method == 1) name = "shrink";
  if (method == 6) name = "implode";
  if (method == 9) name = "Deflate64";
  if (method == 98) name = "PPMd";
  fail(ErrorKind::unsupported,
       "is zipped with {}, which is not supported. Unzip the archive first.", name);
}

std::size_t EntryDecoder::memory(const EntryInfo& info) {
  if (info.method == kDeflate) return raw_deflate_memory();
  if (info.method == kBzip2) return 4 * kMiB;  // At its highest level.
  // Only the part of a window that is used becomes resident.
  return std::min<std::uint64_t>(info.size, kMaxWindowSize) + 512 * kKiB;
}

EntryDecoder::EntryDecoder(const EntryInfo& info, Call& call)
    : info_(info),
      decompressor_(decompressor_for(info.method)),
      workspace_(unmetered_reservation(), call),
      decoder_(*decompressor_, {.size = info.size, .window = kMaxWindowSize}, workspace_) {}

bool EntryDecoder::step(Bytes& in, MutableBytes& out) {
  try {
    if (info_.method == kLzma && !consume_lzma_header(in, out)) return false;
    // Another zstd frame may always follow.
    return decoder_.step(in, out) && info_.method != kZstd;
  } catch (const WindowTooLarge&) {
    fail(ErrorKind::unsupported,
         "is zipped with a window of over 64 MiB. Unzip the archive, or use a lower level.");
  }
}

bool EntryDecoder::marks_end() const { return info_.method != kLzma; }

bool EntryDecoder::consume_lzma_header(Bytes& in, MutableBytes& out) {
  if (lzma_header_.size() == kLzmaHeaderSize) return true;
  const Bytes part = in.first(std::min(in.size(), kLzmaHeaderSize - lzma_header_.size()));
  lzma_header_.insert(lzma_header_.end(), part.begin(), part.end());
  in = in.subspan(part.size());
  if (lzma_header_.size() < kLzmaHeaderSize) return false;
  const auto converted = to_lzma_file_header(lzma_header_, info_.size);
  Bytes unread = converted;
  decoder_.step(unread, out);
  return true;
}

}  // namespace headrace::zip
