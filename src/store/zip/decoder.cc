#include "store/zip/decoder.h"

#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/fail.h"
#include "base/stream_step.h"

namespace headrace::zip {
namespace {

constexpr std::uint16_t kDeflate = 8;
constexpr std::uint16_t kBzip2 = 12;
constexpr std::uint16_t kLzma = 14;
constexpr std::uint16_t kZstd = 93;
constexpr std::uint16_t kXz = 95;

// What the highest usual levels of xz and zstd need.
constexpr int kLargestWindowLog = 26;
constexpr std::size_t kLargestWindow = std::size_t{1} << kLargestWindowLog;

[[noreturn]] void fail_stream(std::string_view method) {
  fail(ErrorKind::damaged, "is not a sound {} stream in its zip archive", method);
}

[[noreturn]] void fail_window() {
  fail(ErrorKind::unsupported,
       "is zipped with a window of over 64 MiB. Unzip the archive, or use a lower level.");
}

class Deflate final : public Decoder {
 public:
  Deflate() { isal_inflate_init(&state_); }

  bool step(Bytes& in, MutableBytes& out) override {
    if (step_stream(state_, in, out, isal_inflate) != ISAL_DECOMP_OK) fail_stream("deflate");
    return state_.block_state == ISAL_BLOCK_FINISH;
  }

 private:
  inflate_state state_;
};

class Bzip2 final : public Decoder {
 public:
  Bzip2() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2() override { BZ2_bzDecompressEnd(&stream_); }

  bool step(Bytes& in, MutableBytes& out) override {
    const std::optional<int> result = step_stream(stream_, in, out, BZ2_bzDecompress);
    if (result != BZ_OK && result != BZ_STREAM_END) fail_stream("bzip2");
    return result == BZ_STREAM_END;
  }

 private:
  bz_stream stream_ = {};
};

class Lzma final : public Decoder {
 public:
  explicit Lzma(const Place& place) : xz_(place.method == kXz), size_(place.size) {
    if (xz_) check(lzma_stream_decoder(&stream_, kLargestWindow + kMiB, 0));
  }
  ~Lzma() override { lzma_end(&stream_); }

  bool marks_end() const override { return xz_; }

  bool step(Bytes& in, MutableBytes& out) override {
    while (!xz_ && header_.size() < kHeaderSize) {
      if (in.empty()) return false;
      header_.push_back(in.front());
      in = in.subspan(1);
      if (header_.size() == kHeaderSize) start();
    }
    const auto code = [](lzma_stream* stream) { return lzma_code(stream, LZMA_RUN); };
    return check(step_stream(stream_, in, out, code).value_or(LZMA_DATA_ERROR)) == LZMA_STREAM_END;
  }

 private:
  // The writer's version, the size of the properties, and these: one byte, and the window's size.
  static constexpr std::size_t kHeaderSize = 9;

  void start() {
    if (load<std::uint16_t>(&header_[2]) != 5) fail_stream("LZMA");
    const auto properties = std::to_integer<std::uint32_t>(header_[4]);
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): only encoders read those.
    lzma_options_lzma options = {};
    options.lc = properties % 9;
    options.lp = properties / 9 % 5;
    options.pb = properties / 45;
    options.dict_size = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(load<std::uint32_t>(&header_[5]), size_));
    if (options.dict_size > kLargestWindow) fail_window();
    const std::array<lzma_filter, 2> filters = {
        {{LZMA_FILTER_LZMA1, &options}, {LZMA_VLI_UNKNOWN, nullptr}}};
    check(lzma_raw_decoder(&stream_, filters.data()));
  }

  lzma_ret check(lzma_ret result) const {
    if (result == LZMA_MEMLIMIT_ERROR) fail_window();
    if (result != LZMA_OK && result != LZMA_STREAM_END && result != LZMA_BUF_ERROR) {
      fail_stream(xz_ ? "xz" : "LZMA");
    }
    return result;
  }

  const bool xz_;
  const std::uint64_t size_;
  std::vector<std::byte> header_;
  lzma_stream stream_ = {};
};

class Zstd final : public Decoder {
 public:
  Zstd() {
    if (context_ == nullptr) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, kLargestWindowLog);
  }
  ~Zstd() override { ZSTD_freeDCtx(context_); }

  bool step(Bytes& in, MutableBytes& out) override {
    ZSTD_inBuffer from = {in.data(), in.size(), 0};
    ZSTD_outBuffer to = {out.data(), out.size(), 0};
    const std::size_t result = ZSTD_decompressStream(context_, &to, &from);
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge) fail_window();
    if (ZSTD_isError(result) != 0) fail_stream("zstd");
    in = in.subspan(from.pos);
    out = out.subspan(to.pos);
    // Another frame may always follow.
    return false;
  }

 private:
  ZSTD_DCtx* const context_ = ZSTD_createDCtx();
};

}  // namespace

void require_method(const Place& place) {
  const std::uint16_t method = place.method;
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

std::unique_ptr<Decoder> make_decoder(const Place& place) {
  if (place.method == kDeflate) return std::make_unique<Deflate>();
  if (place.method == kBzip2) return std::make_unique<Bzip2>();
  if (place.method == kZstd) return std::make_unique<Zstd>();
  return std::make_unique<Lzma>(place);
}

std::size_t decoder_memory(const Place& place) {
  if (place.method == kDeflate) return sizeof(Deflate);
  if (place.method == kBzip2) return 4 * kMiB;
  // Only the part of a window that is used becomes resident.
  return std::min<std::uint64_t>(place.size, kLargestWindow) + 512 * kKiB;
}

}  // namespace headrace::zip
