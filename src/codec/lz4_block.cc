#include "codec/lz4_block.h"

#include <lz4.h>

#include <algorithm>
#include <climits>

#include "base/checksum.h"
#include "base/fail.h"
#include "codec/lenient.h"
#include "codec/stream.h"

namespace headrace {
namespace {

constexpr std::string_view kMagic = "LZ4Block";
// The magic, a byte for the method and the largest piece, two sizes and the checksum.
constexpr std::size_t kHeaderSize = 21;
constexpr unsigned kStored = 0x10;
constexpr unsigned kCompressed = 0x20;
constexpr unsigned kLeastSizeLog = 10;

struct StreamPiece {
  bool compressed;
  Bytes stored;
  std::size_t size;
  std::uint32_t sum;
};

int int_size(std::size_t size) { return static_cast<int>(std::min<std::size_t>(size, INT_MAX)); }

// Java keeps only 28 bits of it.
std::uint32_t sum_of(Bytes piece) { return xxhash32(piece, 0x9747b28c) & 0x0fffffff; }

[[noreturn]] void fail_lz4_block() { fail(ErrorKind::damaged, "is not a valid lz4 block"); }

StreamPiece take_piece(Bytes& in) {
  if (in.size() < kHeaderSize) fail_ends_early();
  const unsigned method = load<std::uint8_t>(&in[8]) & 0xf0U;
  const unsigned size_log = kLeastSizeLog + (load<std::uint8_t>(&in[8]) & 0x0fU);
  const std::size_t stored = load<std::uint32_t>(&in[9]);
  const std::size_t size = load<std::uint32_t>(&in[13]);
  const auto sum = load<std::uint32_t>(&in[17]);
  const bool valid =
      method == kStored ? stored == size : method == kCompressed && size / 255 <= stored;
  if (!starts_lz4_stream(in) || !valid || size > std::size_t{1} << size_log ||
      (size == 0 && (stored != 0 || sum != 0))) {
    fail(ErrorKind::damaged, "has a malformed header in its lz4 stream");
  }
  if (stored > in.size() - kHeaderSize) fail_ends_early();
  const StreamPiece piece = {method == kCompressed, in.subspan(kHeaderSize, stored), size, sum};
  in = in.subspan(kHeaderSize + stored);
  return piece;
}

}  // namespace

std::size_t encode_lz4_block(Bytes in, MutableBytes out, int acceleration) {
  return LZ4_compress_fast(reinterpret_cast<const char*>(in.data()),
                           reinterpret_cast<char*>(out.data()), int_size(in.size()),
                           int_size(out.size()), acceleration);
}

std::optional<std::size_t> decode_lz4_block(Bytes in, MutableBytes out) {
  const int size = LZ4_decompress_safe(reinterpret_cast<const char*>(in.data()),
                                       reinterpret_cast<char*>(out.data()), int_size(in.size()),
                                       int_size(out.size()));
  if (size < 0) return std::nullopt;
  return size;
}

std::uint64_t lz4_block_size(Bytes in) {
  const auto take = [&](std::uint64_t count) {
    if (count > in.size()) fail_ends_early();
    return std::exchange(in, in.subspan(count)).data();
  };
  const auto length = [&](unsigned start) {
    std::uint64_t total = start;
    for (unsigned more = start == 15 ? 255 : 0; more == 255; total += more) {
      more = load<std::uint8_t>(take(1));
    }
    return total;
  };
  // Each sequence is literals and then a match, which the last one lacks.
  for (std::uint64_t size = 0;;) {
    const unsigned token = load<std::uint8_t>(take(1));
    const std::uint64_t literals = length(token >> 4);
    take(literals);
    size += literals;
    if (in.empty()) return size;
    const std::uint64_t distance = load<std::uint16_t>(take(2));
    if (distance == 0 || distance > size) fail_lz4_block();
    size += length(token & 15) + 4;
  }
}

bool starts_lz4_stream(Bytes in) { return as_text(in).starts_with(kMagic); }

std::size_t lz4_stream_overhead(std::size_t size, std::size_t piece_size) {
  return (ceil_div(size, piece_size) + 1) * kHeaderSize;
}

std::size_t encode_lz4_stream(Bytes in, std::size_t piece_size, MutableBytes out) {
  const auto size_log =
      std::max(static_cast<unsigned>(std::bit_width(piece_size - 1)), kLeastSizeLog);
  for (std::byte* at = out.data();;) {
    const Bytes piece = in.first(std::min(in.size(), piece_size));
    std::byte* const body = at + kHeaderSize;
    const std::size_t compressed =
        piece.size() > 1 ? encode_lz4_block(piece, {body, piece.size() - 1}, 1) : 0;
    if (compressed == 0) std::ranges::copy(piece, body);
    const std::size_t stored = compressed == 0 ? piece.size() : compressed;
    const unsigned method = compressed == 0 ? kStored : kCompressed;
    std::ranges::copy(as_bytes(kMagic), at);
    store(at + 8, static_cast<std::uint8_t>(method | (size_log - kLeastSizeLog)));
    store(at + 9, static_cast<std::uint32_t>(stored));
    store(at + 13, static_cast<std::uint32_t>(piece.size()));
    store<std::uint32_t>(at + 17, piece.empty() ? 0 : sum_of(piece));
    at = body + stored;
    if (piece.empty()) return at - out.data();
    in = in.subspan(piece.size());
  }
}

Bytes decode_lz4_stream(Bytes in, std::size_t capacity, Workspace::Use use, Workspace& workspace) {
  std::size_t size = 0;
  Bytes rest = in;
  while (const std::size_t more = take_piece(rest).size) {
    size += more;
    if (size > capacity) fail_too_large(capacity);
  }
  // Java stops at the end mark too.
  if (!rest.empty()) note_lenient_decode(workspace);

  const MutableBytes out = workspace.buffer(use, size);
  for (std::size_t done = 0; done < size;) {
    const StreamPiece piece = take_piece(in);
    const MutableBytes target = out.subspan(done, piece.size);
    if (!piece.compressed) {
      std::ranges::copy(piece.stored, target.begin());
    } else if (decode_lz4_block(piece.stored, target) != piece.size) {
      fail_lz4_block();
    }
    if (sum_of(target) != piece.sum) {
      fail(ErrorKind::damaged, "has an lz4 block that fails its checksum");
    }
    done += piece.size;
  }
  return out;
}

}  // namespace headrace
