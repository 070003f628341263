#define ZSTD_STATIC_LINKING_ONLY  // For the frame's header, which shared builds export too.
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <bit>

#include "base/fail.h"
#include "codec/decompressor.h"
#include "codec/factories.h"
#include "codec/settings.h"
#include "codec/stream.h"
#include "codec/zstd_context.h"

namespace headrace {
namespace {

using Use = Workspace::Use;

std::size_t checked(std::size_t result) {
  if (ZSTD_isError(result) == 0) return result;
  const ZSTD_ErrorCode code = ZSTD_getErrorCode(result);
  if (code == ZSTD_error_srcSize_wrong) fail_ends_early();
  if (code == ZSTD_error_checksum_wrong) {
    fail(ErrorKind::damaged, "has a zstd frame that fails its checksum");
  }
  fail(ErrorKind::damaged, "is not a valid zstd frame ({})", ZSTD_getErrorName(result));
}

// A streaming decoder keeps the window and a few blocks.
std::size_t stream_memory(std::size_t window) { return window + 3 * kZstdDecompressorMemory; }

class ZstdDecompressor final : public Decompressor {
 public:
  void begin(Bytes start, const StreamLimits& limits, Workspace& workspace) const override {
    ZSTD_DCtx* const context = zstd_decompression_context(workspace);
    ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
    // The header may straddle two pieces of input. Then only the library can enforce the limit.
    const int window_log = static_cast<int>(std::bit_width(limits.window - 1));
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, std::min(window_log, ZSTD_WINDOWLOG_MAX));
    std::uint64_t window = limits.window;
    if (ZSTD_frameHeader header; ZSTD_getFrameHeader(&header, start.data(), start.size()) == 0) {
      window = header.windowSize;
    }
    if (window > limits.window) throw WindowTooLarge(window);
    // The window's pages count only once they are written.
    workspace.reserve(Use::decompressor, stream_memory(std::min(window, limits.size)));
  }

  bool step(Bytes& in, MutableBytes& out, Workspace& workspace) const override {
    ZSTD_inBuffer source = {in.data(), in.size(), 0};
    ZSTD_outBuffer target = {out.data(), out.size(), 0};
    const std::size_t left =
        checked(ZSTD_decompressStream(zstd_decompression_context(workspace), &target, &source));
    in = in.subspan(source.pos);
    out = out.subspan(target.pos);
    return left == 0;
  }
};

class Zstd final : public StreamCodec {
 public:
  Zstd(int level, bool checksum) : level_(level), checksum_(checksum) {}

  std::string name() const override { return "zstd"; }
  std::string label() const override { return fmt::format("zstd:{}", level_); }
  std::size_t max_encoded(std::size_t size) const override { return ZSTD_compressBound(size); }

  std::string configuration(Dialect dialect) const override {
    // Older Zarr v2 readers refuse the key "checksum".
    if (dialect == Dialect::zarr2 && !checksum_) return fmt::format(R"({{"level": {}}})", level_);
    return fmt::format(R"({{"level": {}, "checksum": {}}})", level_, checksum_);
  }

  CodecTraits traits(std::size_t size) const override {
    const std::size_t window = std::size_t{1} << ZSTD_getCParams(level_, 0, 0).windowLog;
    const std::size_t library = size > kMaxUnslicedChunk
                                    ? stream_memory(std::min(size, std::max(window, 2 * kMiB)))
                                    : kZstdDecompressorMemory;
    return {.grain = size,
            .scan_memory = buffers(size).total() + library,
            .encode_memory = zstd_compressor_memory(level_, size),
            .decode_cost = 1.2,
            .encode_cost = 2.0 * std::max(level_, 1)};
  }

  std::size_t encode(Bytes in, bool /*split*/, MutableBytes out,
                     Workspace& workspace) const override {
    workspace.reserve(Use::compressor, zstd_compressor_memory(level_, in.size()));
    ZSTD_CCtx* const context = zstd_compression_context(workspace);
    ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level_);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, checksum_ ? 1 : 0);
    const std::size_t size = ZSTD_compress2(context, out.data(), out.size(), in.data(), in.size());
    if (ZSTD_isError(size) != 0)
      fail(ErrorKind::memory, "zstd failed: {}", ZSTD_getErrorName(size));
    return size;
  }

  // Decoding in one call needs no window, whatever the frame asks for.
  Bytes decode(Bytes in, std::size_t capacity, Use use, Workspace& workspace) const override {
    workspace.reserve(Use::decompressor, kZstdDecompressorMemory);
    Bytes rest = in;
    do {
      if (rest.size() < in.size()) note_lenient_decode(workspace);
      rest = rest.subspan(checked(ZSTD_findFrameCompressedSize(rest.data(), rest.size())));
    } while (!is_padding(rest));
    if (!rest.empty()) note_lenient_decode(workspace);
    in = in.first(in.size() - rest.size());

    const auto attempt = [&](MutableBytes out) -> std::optional<std::size_t> {
      const std::size_t size = ZSTD_decompressDCtx(zstd_decompression_context(workspace),
                                                   out.data(), out.size(), in.data(), in.size());
      if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) return std::nullopt;
      return checked(size);
    };
    const std::uint64_t stated = ZSTD_getFrameContentSize(in.data(), in.size());
    const bool states_size = stated < ZSTD_CONTENTSIZE_ERROR;
    if (states_size && stated > capacity) fail_too_large(capacity);
    return decode_into_growing_buffer(in, capacity, states_size ? stated : 0, use, workspace,
                                      attempt);
  }

  bool check(Bytes in, std::size_t size, Workspace& workspace) const override {
    ZSTD_frameHeader header{};
    const bool single = ZSTD_getFrameHeader(&header, in.data(), in.size()) == 0 &&
                        header.frameType == ZSTD_frame &&
                        ZSTD_findFrameCompressedSize(in.data(), in.size()) == in.size();
    if (!single || header.frameContentSize != size || header.checksumFlag != 0) {
      Codec::check(in, size, workspace);
    }
    return single;
  }

 private:
  const Decompressor& decompressor() const override { return decompressor_; }

  int level_;
  bool checksum_;
  ZstdDecompressor decompressor_;
};

}  // namespace

CodecPointer zstd_codec(const Json& configuration) {
  return std::make_shared<Zstd>(read_clamped_setting(configuration, "level", ZSTD_CLEVEL_DEFAULT,
                                                     ZSTD_minCLevel(), ZSTD_maxCLevel()),
                                read_bool_setting(configuration, "checksum"));
}

std::unique_ptr<Decompressor> zstd_decompressor() { return std::make_unique<ZstdDecompressor>(); }

}  // namespace headrace
