// Programs wrap lz4 in four ways (see Framing), and call them all lz4. Each codec here writes its
// own framing. All but that for .lz4 frames also read another, where the bytes leave no doubt.
#include <lz4.h>
#include <lz4frame.h>

#include <algorithm>
#include <climits>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/input_limits.h"
#include "base/strings.h"
#include "codec/factories.h"
#include "codec/settings.h"
#include "codec/stream.h"

namespace headrace {
namespace {

// Java's LZ4BlockOutputStream is a series of pieces, each with a header and a checksum, and an
// empty one to end them.
constexpr std::string_view kMagic = "LZ4Block";
// The magic, a byte for the method and the largest piece, two sizes and the checksum.
constexpr std::size_t kHeaderSize = 21;
constexpr unsigned kStored = 0x10;
constexpr unsigned kCompressed = 0x20;
constexpr unsigned kMinSizeLog = 10;

struct StreamPiece {
  bool compressed;
  Bytes stored;
  std::size_t size;
  std::uint32_t sum;
};

int int_size(std::size_t size) { return static_cast<int>(std::min<std::size_t>(size, INT_MAX)); }

// The seed is Java's, which also keeps only 28 bits of the hash.
std::uint32_t piece_checksum(Bytes piece) { return xxhash32(piece, 0x9747b28c) & 0x0fffffff; }

[[noreturn]] void fail_lz4_block() { fail(ErrorKind::damaged, "is not a valid lz4 block"); }

bool starts_lz4_stream(Bytes in) { return as_text(in).starts_with(kMagic); }

StreamPiece take_piece(Bytes& in) {
  if (in.size() < kHeaderSize) fail_ends_early();
  const unsigned method = load<std::uint8_t>(&in[8]) & 0xf0U;
  const unsigned size_log = kMinSizeLog + (load<std::uint8_t>(&in[8]) & 0x0fU);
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

// Returns zero if `out` is too small.
std::size_t encode_lz4_block(Bytes in, MutableBytes out, int acceleration) {
  return LZ4_compress_fast(reinterpret_cast<const char*>(in.data()),
                           reinterpret_cast<char*>(out.data()), int_size(in.size()),
                           int_size(out.size()), acceleration);
}

// Empty if the block is malformed or `out` is too small. The library does not say which.
std::optional<std::size_t> decode_lz4_block(Bytes in, MutableBytes out) {
  const int size = LZ4_decompress_safe(reinterpret_cast<const char*>(in.data()),
                                       reinterpret_cast<char*>(out.data()), int_size(in.size()),
                                       int_size(out.size()));
  if (size < 0) return std::nullopt;
  return size;
}

// The block's decoded size, which it does not state, found without decoding it. Throws if the block
// is malformed.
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

std::size_t lz4_stream_overhead(std::size_t size, std::size_t piece_size) {
  return (ceil_div(size, piece_size) + 1) * kHeaderSize;
}

std::size_t encode_lz4_stream(Bytes in, std::size_t piece_size, MutableBytes out) {
  const auto size_log =
      std::max(static_cast<unsigned>(std::bit_width(piece_size - 1)), kMinSizeLog);
  for (std::byte* at = out.data();;) {
    const Bytes piece = in.first(std::min(in.size(), piece_size));
    std::byte* const body = at + kHeaderSize;
    const std::size_t compressed =
        piece.size() > 1 ? encode_lz4_block(piece, {body, piece.size() - 1}, 1) : 0;
    if (compressed == 0) std::ranges::copy(piece, body);
    const std::size_t stored = compressed == 0 ? piece.size() : compressed;
    const unsigned method = compressed == 0 ? kStored : kCompressed;
    std::ranges::copy(as_bytes(kMagic), at);
    store(at + 8, static_cast<std::uint8_t>(method | (size_log - kMinSizeLog)));
    store(at + 9, static_cast<std::uint32_t>(stored));
    store(at + 13, static_cast<std::uint32_t>(piece.size()));
    store<std::uint32_t>(at + 17, piece.empty() ? 0 : piece_checksum(piece));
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
    if (piece_checksum(target) != piece.sum) {
      fail(ErrorKind::damaged, "has an lz4 block that fails its checksum");
    }
    done += piece.size;
  }
  return out;
}

constexpr std::size_t kMaxFrameBlock = 4 * kMiB;

// The library holds one block both compressed and decoded, and the history before it.
std::size_t frame_decoder_memory(std::size_t size) {
  return 2 * std::min(size, kMaxFrameBlock) + 256 * kKiB;
}

struct FrameDecoder {
  FrameDecoder() {
    if (LZ4F_isError(LZ4F_createDecompressionContext(&pointer, LZ4F_VERSION)) != 0) {
      throw std::bad_alloc();
    }
  }
  FrameDecoder(const FrameDecoder&) = delete;
  FrameDecoder& operator=(const FrameDecoder&) = delete;
  ~FrameDecoder() { LZ4F_freeDecompressionContext(pointer); }

  LZ4F_dctx* pointer = nullptr;
};

class Lz4FrameDecompressor final : public Decompressor {
 public:
  void begin(Bytes /*start*/, const StreamLimits& limits, Workspace& workspace) const override {
    workspace.reserve(Workspace::Use::decompressor, frame_decoder_memory(limits.size));
    // A new context is sure to keep nothing of a frame that failed.
    FrameDecoder fresh;
    std::swap(workspace.context<FrameDecoder>().pointer, fresh.pointer);
  }

  bool step(Bytes& in, MutableBytes& out, Workspace& workspace) const override {
    std::size_t consumed = in.size();
    std::size_t produced = out.size();
    const std::size_t result =
        LZ4F_decompress(workspace.context<FrameDecoder>().pointer, out.data(), &produced, in.data(),
                        &consumed, nullptr);
    if (LZ4F_isError(result) != 0) {
      fail(ErrorKind::damaged, "is not a valid lz4 frame ({})", LZ4F_getErrorName(result));
    }
    in = in.subspan(consumed);
    out = out.subspan(produced);
    return result == 0;
  }
};

class Lz4Frame final : public StreamCodec {
 public:
  std::string name() const override { return "imagecodecs_lz4f"; }
  std::string label() const override { return "lz4-frame"; }
  std::string configuration(Dialect /*dialect*/) const override { return "{}"; }
  std::size_t max_encoded(std::size_t size) const override { return size + size / 128 + kKiB; }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size,
            .scan_memory = buffers(size).total() + frame_decoder_memory(size),
            .decode_cost = 0.4,
            .encode_cost = 1.5};
  }

  std::size_t encode(Bytes in, bool /*split*/, MutableBytes out,
                     Workspace& /*workspace*/) const override {
    LZ4F_preferences_t preferences{};
    preferences.frameInfo.contentSize = in.size();
    const std::size_t size =
        LZ4F_compressFrame(out.data(), out.size(), in.data(), in.size(), &preferences);
    if (LZ4F_isError(size) != 0) fail(ErrorKind::memory, "lz4 failed: {}", LZ4F_getErrorName(size));
    return size;
  }

 private:
  const Decompressor& decompressor() const override { return decompressor_; }

  Lz4FrameDecompressor decompressor_;
};

bool starts_lz4_frame(Bytes in) { return as_text(in).starts_with("\x04\x22\x4d\x18"); }

using Use = Workspace::Use;

enum class Framing {
  sized,   // numcodecs': the decoded size, then one block.
  bare,    // Just one block.
  stream,  // Java's LZ4BlockOutputStream.
  frame,   // The format of .lz4 files.
};

constexpr std::size_t kSizePrefix = sizeof(std::uint32_t);

// `size` is what the block should decode to, if that is known.
Bytes decode_block(Bytes in, std::optional<std::size_t> size, std::size_t capacity, Use use,
                   Workspace& workspace) {
  // No block expands more than 255 times, so a false size cannot cause a large allocation.
  if (!size || *size > capacity || *size / 255 > in.size()) size = lz4_block_size(in);
  if (*size > capacity) fail_too_large(capacity);
  const MutableBytes out = workspace.buffer(use, *size);
  if (const auto decoded = decode_lz4_block(in, out)) return out.first(*decoded);
  const std::uint64_t found = lz4_block_size(in);
  if (found > capacity) fail_too_large(capacity);
  if (found < *size) fail_ends_early();
  fail(ErrorKind::damaged, "is not a valid lz4 block");
}

Bytes decode_sized(Bytes in, std::size_t capacity, Use use, Workspace& workspace) {
  if (in.size() < kSizePrefix) fail_ends_early();
  const std::size_t stated = load<std::uint32_t>(in.data());
  const Bytes out = decode_block(in.subspan(kSizePrefix), stated, capacity, use, workspace);
  if (out.size() != stated) {
    fail(ErrorKind::damaged, "has an lz4 block of {} that should have {} (truncated upload?)",
         counted(out.size(), "byte"), stated);
  }
  return out;
}

class Lz4 final : public BufferedCodec {
 public:
  // `setting` is the size of a piece for a stream, and otherwise the acceleration.
  Lz4(Framing framing, int setting) : framing_(framing), setting_(setting) {}

  std::string name() const override {
    if (framing_ == Framing::stream) return "lz4_block_stream";
    return framing_ == Framing::sized ? "lz4" : "imagecodecs_lz4";
  }

  std::string label() const override {
    return framing_ == Framing::sized ? fmt::format("lz4:{}", setting_) : "lz4";
  }

  std::string configuration(Dialect /*dialect*/) const override {
    if (framing_ == Framing::bare) return R"({"header": false})";
    return fmt::format(R"({{"{}": {}}})",
                       framing_ == Framing::stream ? "blockSize" : "acceleration", setting_);
  }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size,
            .scan_memory = buffers(size).total(),
            .decode_cost = framing_ == Framing::stream ? 0.6 : 0.4,
            .encode_cost = 1.5};
  }

  std::size_t largest_chunk() const override {
    return framing_ == Framing::stream ? SIZE_MAX : LZ4_MAX_INPUT_SIZE;
  }

  std::size_t max_encoded(std::size_t size) const override {
    return size + size / 255 + 64 +
           (framing_ == Framing::stream ? lz4_stream_overhead(size, setting_) : 0);
  }

  std::size_t encode(Bytes in, bool /*split*/, MutableBytes out,
                     Workspace& /*workspace*/) const override {
    if (framing_ == Framing::stream) return encode_lz4_stream(in, setting_, out);
    const std::size_t prefix = framing_ == Framing::sized ? kSizePrefix : 0;
    if (prefix != 0) store(out.data(), static_cast<std::uint32_t>(in.size()));
    const std::size_t size = encode_lz4_block(in, out.subspan(prefix), setting_);
    HEADRACE_ASSERT(size > 0);
    return prefix + size;
  }

  Bytes decode(Bytes in, std::size_t capacity, Use use, Workspace& workspace) const override {
    const Framing found = framing_of(in, capacity);
    if (found != framing_) note_lenient_decode(workspace);
    if (found == Framing::stream) return decode_lz4_stream(in, capacity, use, workspace);
    if (found == Framing::frame) return lz4_frame_codec()->decode(in, capacity, use, workspace);
    if (found == Framing::sized) return decode_sized(in, capacity, use, workspace);
    const bool known = capacity != kMaxStringChunkSize;
    return decode_block(in, known ? std::optional(capacity) : std::nullopt, capacity, use,
                        workspace);
  }

 private:
  // No valid block starts with the magic of a stream or a frame.
  Framing framing_of(Bytes in, std::size_t capacity) const {
    if (starts_lz4_stream(in)) return Framing::stream;
    const bool states_size = in.size() > kSizePrefix && load<std::uint32_t>(in.data()) == capacity;
    if (starts_lz4_frame(in) && !states_size) return Framing::frame;
    if (framing_ == Framing::sized) return Framing::sized;
    // A bare block may start with its own size by chance.
    return states_size && !is_block_of(in, capacity) ? Framing::sized : Framing::bare;
  }

  static bool is_block_of(Bytes in, std::size_t size) {
    try {
      return lz4_block_size(in) == size;
    } catch (const Error&) {
      return false;
    }
  }

  Framing framing_;
  int setting_;
};

}  // namespace

CodecPointer lz4_codec(const Json& configuration) {
  return std::make_shared<Lz4>(Framing::sized,
                               read_clamped_setting(configuration, "acceleration", 1, 1, 65537));
}

CodecPointer bare_lz4_codec() { return std::make_shared<Lz4>(Framing::bare, 1); }

CodecPointer lz4_block_stream_codec(const Json& configuration) {
  // Java takes 64 bytes to 32 MiB. z5 puts its level here.
  constexpr int kDefaultPieceSize = 64 * kKiB;
  const int size =
      read_clamped_setting(configuration, "blockSize", kDefaultPieceSize, 0, 32 * kMiB);
  return std::make_shared<Lz4>(Framing::stream, size < 64 ? kDefaultPieceSize : size);
}

CodecPointer lz4_frame_codec() { return std::make_shared<Lz4Frame>(); }

}  // namespace headrace
