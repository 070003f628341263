// gzip, zlib and raw deflate. libdeflate handles whole buffers. ISA-L decodes incrementally, which
// libdeflate cannot, and encodes at levels 1 and 2.
#include <isa-l/igzip_lib.h>
#include <libdeflate.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "codec/decompressor.h"
#include "codec/factories.h"
#include "codec/settings.h"
#include "codec/stream.h"

namespace headrace {
namespace {

using Use = Workspace::Use;

// Round bounds on the libraries' state, at any level.
constexpr std::size_t kDecompressorMemory = 128 * kKiB;
constexpr std::size_t kCompressorMemory = 1 * kMiB;

struct Inflater {
  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> pointer{
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor};
};

struct Deflater {
  int level = -1;
  std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> pointer{
      nullptr, libdeflate_free_compressor};
};

struct FastDeflater {
  isal_zstream stream;
  std::array<std::uint8_t, ISAL_DEF_LVL2_DEFAULT> tables;
};

std::uint8_t* raw(const std::byte* bytes) {
  return reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(bytes));
}

// No zlib stream starts with this byte, whose low half would name an unknown method.
bool starts_gzip(Bytes in) { return !in.empty() && in[0] == std::byte{0x1f}; }

// The decoded size that ends a gzip member, or zero if it is unknown. In a damaged member it is
// noise, so it is trusted only up to a compression ratio of 32.
std::size_t likely_size(Bytes in) {
  if (!starts_gzip(in) || in.size() < sizeof(std::uint32_t)) return 0;
  const std::size_t size = load<std::uint32_t>(in.last(sizeof(std::uint32_t)).data());
  return size / 32 <= in.size() ? size : 0;
}

// What surrounds a deflate stream. The two wrappers add a header and a checksum.
enum class DeflateWrapper { none, zlib, gzip };

class DeflateDecompressor final : public Decompressor {
 public:
  // Where a wrapper is expected, the other one is accepted too.
  explicit DeflateDecompressor(DeflateWrapper wrapper) : wrapper_(wrapper) {}

  void begin(Bytes start, const StreamLimits& /*limits*/, Workspace& workspace) const override {
    workspace.reserve(Use::decompressor, kDecompressorMemory);
    inflate_state& state = workspace.context<State>().library;
    isal_inflate_init(&state);
    if (wrapper_ == DeflateWrapper::none) return;
    if (starts_gzip(start) != (wrapper_ == DeflateWrapper::gzip)) note_lenient_decode(workspace);
    state.crc_flag = starts_gzip(start) ? ISAL_GZIP : ISAL_ZLIB;
  }

  bool step(Bytes& in, MutableBytes& out, Workspace& workspace) const override {
    inflate_state& state = workspace.context<State>().library;
    const std::optional<int> result = step_stream(state, in, out, isal_inflate);
    if (result == ISAL_INCORRECT_CHECKSUM) {
      fail(ErrorKind::damaged, "has a {} stream that fails its checksum", name());
    }
    if (result != ISAL_DECOMP_OK) fail(ErrorKind::damaged, "is not a valid {} stream", name());
    return state.block_state == ISAL_BLOCK_FINISH;
  }

 private:
  struct State {
    // This constructor keeps the state from being zeroed, which takes as long as inflating a small
    // entry.
    State() { isal_inflate_init(&library); }

    inflate_state library;
  };

  std::string_view name() const {
    if (wrapper_ == DeflateWrapper::none) return "deflate";
    return wrapper_ == DeflateWrapper::gzip ? "gzip" : "zlib";
  }

  DeflateWrapper wrapper_;
};

class Deflate final : public StreamCodec {
 public:
  Deflate(bool gzip, const Json& configuration)
      : gzip_(gzip),
        level_(read_clamped_setting(configuration, "level", 6, -1, 9)),
        decompressor_(gzip ? DeflateWrapper::gzip : DeflateWrapper::zlib) {
    if (level_ == -1) level_ = 6;
  }

  std::string name() const override { return gzip_ ? "gzip" : "zlib"; }
  std::string label() const override { return fmt::format("{}:{}", name(), level_); }
  std::string configuration(Dialect /*dialect*/) const override {
    return fmt::format(R"({{"level": {}}})", level_);
  }
  // Fixed Huffman codes may take nine bits for a byte.
  std::size_t max_encoded(std::size_t size) const override { return size + size / 7 + 512; }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size,
            .scan_memory = buffers(size).total() + kDecompressorMemory,
            .encode_memory = kCompressorMemory,
            .decode_cost = 2.0,
            .encode_cost = level_ <= 2 ? 3.0 : 15.0};
  }

  std::size_t encode(Bytes in, bool /*split*/, MutableBytes out,
                     Workspace& workspace) const override {
    workspace.reserve(Use::compressor, kCompressorMemory);
    if ((level_ == 1 || level_ == 2) && in.size() <= 2 * kGiB) {
      if (const std::size_t size = encode_fast(in, out, workspace)) return size;
    }
    auto& compressor = workspace.context<Deflater>();
    if (std::exchange(compressor.level, level_) != level_) {
      compressor.pointer.reset(libdeflate_alloc_compressor(level_));
    }
    if (!compressor.pointer) throw std::bad_alloc();
    const std::size_t size = (gzip_ ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
        compressor.pointer.get(), in.data(), in.size(), out.data(), out.size());
    HEADRACE_ASSERT(size > 0);
    return size;
  }

  Bytes decode(Bytes in, std::size_t capacity, Use use, Workspace& workspace) const override {
    const auto attempt = [&](MutableBytes out) {
      const auto size = decode_at_once(in, out, workspace);
      // libdeflate does not say what is wrong with a stream, so after a failure ISA-L tries it.
      return size ? size : decode_in_steps(in, out, workspace);
    };
    return decode_into_growing_buffer(in, capacity, likely_size(in), use, workspace, attempt);
  }

 private:
  const Decompressor& decompressor() const override { return decompressor_; }

  // Empty unless `in` is one valid member that fits.
  std::optional<std::size_t> decode_at_once(Bytes in, MutableBytes out,
                                            Workspace& workspace) const {
    workspace.reserve(Use::decompressor, kDecompressorMemory);
    libdeflate_decompressor* const context = workspace.context<Inflater>().pointer.get();
    if (context == nullptr) throw std::bad_alloc();
    const bool gzip = starts_gzip(in);
    std::size_t consumed = 0;
    std::size_t produced = 0;
    const auto result = (gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
        context, in.data(), in.size(), out.data(), out.size(), &consumed, &produced);
    if (result != LIBDEFLATE_SUCCESS || !is_padding(in.subspan(consumed))) return std::nullopt;
    if (gzip != gzip_ || consumed != in.size()) note_lenient_decode(workspace);
    return produced;
  }

  // ISA-L is several times faster than libdeflate at the low levels. Zero if it gives up.
  std::size_t encode_fast(Bytes in, MutableBytes out, Workspace& workspace) const {
    auto& [stream, tables] = workspace.context<FastDeflater>();
    isal_deflate_stateless_init(&stream);
    stream.level = static_cast<std::uint32_t>(level_);
    stream.level_buf = tables.data();
    stream.level_buf_size = static_cast<std::uint32_t>(tables.size());
    stream.gzip_flag = gzip_ ? IGZIP_GZIP : IGZIP_ZLIB;
    stream.end_of_stream = 1;
    stream.next_in = raw(in.data());
    stream.avail_in = static_cast<std::uint32_t>(in.size());
    stream.next_out = raw(out.data());
    stream.avail_out = static_cast<std::uint32_t>(std::min(out.size(), 3 * kGiB));
    return isal_deflate_stateless(&stream) == COMP_OK ? stream.total_out : 0;
  }

  bool gzip_;
  int level_;
  DeflateDecompressor decompressor_;
};

}  // namespace

CodecPointer gzip_codec(const Json& configuration) {
  return std::make_shared<Deflate>(/*gzip=*/true, configuration);
}

CodecPointer zlib_codec(const Json& configuration) {
  return std::make_shared<Deflate>(/*gzip=*/false, configuration);
}

std::unique_ptr<Decompressor> raw_deflate_decompressor() {
  return std::make_unique<DeflateDecompressor>(DeflateWrapper::none);
}

std::size_t raw_deflate_memory() { return sizeof(inflate_state); }

}  // namespace headrace
