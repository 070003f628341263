#include "codec/lz4_framings.h"

#include <lz4.h>

#include <algorithm>

#include "base/fail.h"
#include "base/input_limits.h"
#include "base/strings.h"
#include "codec/buffered_codec.h"
#include "codec/lenient.h"
#include "codec/lz4_block.h"
#include "codec/lz4_frame.h"
#include "codec/settings.h"
#include "codec/stream.h"

namespace headrace {
namespace {

using Use = Workspace::Use;

enum class Framing { sized, bare, stream, frame };

constexpr std::size_t kSizePrefix = sizeof(std::uint32_t);

// `size` is what the block should decode to, if that is known.
Bytes decode_block(Bytes in, std::optional<std::size_t> size, std::size_t capacity, Use use,
                   Workspace& workspace) {
  // No block grows more than 255 times, so a false size gets no large buffer.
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
    const bool known = capacity != kLargestStringChunk;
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
                               read_level(configuration, "acceleration", 1, 1, 65537));
}

CodecPointer bare_lz4_codec() { return std::make_shared<Lz4>(Framing::bare, 1); }

CodecPointer lz4_block_stream_codec(const Json& configuration) {
  // Java takes 64 bytes to 32 MiB. z5 puts its level here.
  constexpr int kUsual = 64 * kKiB;
  const int size = read_level(configuration, "blockSize", kUsual, 0, 32 * kMiB);
  return std::make_shared<Lz4>(Framing::stream, size < 64 ? kUsual : size);
}

}  // namespace headrace
