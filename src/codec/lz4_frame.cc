#include "codec/lz4_frame.h"

#include <lz4frame.h>

#include <algorithm>

#include "base/fail.h"
#include "codec/stream.h"

namespace headrace {
namespace {

constexpr std::size_t kLargestFrameBlock = 4 * kMiB;

// It holds a block before and after decoding, and what came before that.
std::size_t frame_decoder_memory(std::size_t size) {
  return 2 * std::min(size, kLargestFrameBlock) + 256 * kKiB;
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

}  // namespace

CodecPointer lz4_frame_codec() { return std::make_shared<Lz4Frame>(); }

bool starts_lz4_frame(Bytes in) { return as_text(in).starts_with("\x04\x22\x4d\x18"); }

}  // namespace headrace
