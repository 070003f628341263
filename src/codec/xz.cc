#include <algorithm>

#include "base/fail.h"
#include "codec/decompressor.h"
#include "codec/factories.h"
#include "codec/lzma_filters.h"
#include "codec/settings.h"
#include "codec/stream.h"

namespace headrace {
namespace {

using Use = Workspace::Use;

// Numbered as in Python's lzma module. Its FORMAT_AUTO (0), which it cannot write, counts as xz.
enum class LzmaFormat { xz = 1, alone = 2, raw = 3 };

// The memory that a decoder needs besides its dictionary.
constexpr std::size_t kDecoderState = 128 * kKiB;
constexpr int kDefaultCheck = -1;

// An lzma_stream that is kept in the workspace, because initialising it again reuses its memory.
struct Coder {
  Coder() = default;
  Coder(const Coder&) = delete;
  Coder& operator=(const Coder&) = delete;
  ~Coder() { lzma_end(&stream); }

  // Runs one step, and removes what it has used from the front of `in` and `out`.
  lzma_ret run(Bytes& in, MutableBytes& out, lzma_action action) {
    const auto code = [&](lzma_stream* state) { return lzma_code(state, action); };
    const lzma_ret result = step_stream(stream, in, out, code).value_or(LZMA_DATA_ERROR);
    if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
    return result;
  }

  lzma_stream stream{};
};

struct Encoder : Coder {};
struct Decoder : Coder {};

void check_set_up(lzma_ret result) {
  if (result == LZMA_MEM_ERROR) throw std::bad_alloc();
  if (result != LZMA_OK) fail(ErrorKind::unsupported, "lzma cannot work with the codec's settings");
}

LzmaFilters read_filters(const Json& configuration, LzmaFormat format) {
  if (const Json* list = find_member(configuration, "filters")) return LzmaFilters(*list);
  if (format == LzmaFormat::raw) fail(ErrorKind::damaged, "raw lzma needs its \"filters\"");
  return {format == LzmaFormat::xz ? LZMA_FILTER_LZMA2 : LZMA_FILTER_LZMA1,
          read_lzma_preset(configuration)};
}

class LzmaDecompressor final : public Decompressor {
 public:
  // Only a raw stream needs `filters`. The others name theirs in a header.
  LzmaDecompressor(LzmaFormat format, const LzmaFilters& filters)
      : format_(format), filters_(filters) {}

  void begin(Bytes start, const StreamLimits& limits, Workspace& workspace) const override {
    lzma_stream& stream = workspace.context<Decoder>().stream;
    const LzmaFormat format = format_of(start);
    if (format != format_) note_lenient_decode(workspace);
    const std::uint64_t limit = limits.window + kDecoderState;
    if (format == LzmaFormat::xz) return check_set_up(lzma_stream_decoder(&stream, limit, 0));
    if (format == LzmaFormat::alone) return check_set_up(lzma_alone_decoder(&stream, limit));
    // One byte more than the limit lets a stream that is too long be reported as such.
    const LzmaFilters filters = filters_.fitted_to(limits.size + 1);
    check_set_up(lzma_raw_decoder(&stream, filters.list().data()));
  }

  bool step(Bytes& in, MutableBytes& out, Workspace& workspace) const override {
    auto& decoder = workspace.context<Decoder>();
    const lzma_ret result = decoder.run(in, out, LZMA_RUN);
    const std::uint64_t allocated = format_ == LzmaFormat::raw
                                        ? filters_.dictionary_size() + kDecoderState
                                        : lzma_memusage(&decoder.stream);
    if (result == LZMA_MEMLIMIT_ERROR) throw WindowTooLarge(allocated);
    if (result == LZMA_DATA_ERROR) {
      fail(ErrorKind::damaged, "has an lzma stream that is malformed or fails its checksum");
    }
    if (result != LZMA_OK && result != LZMA_STREAM_END && result != LZMA_BUF_ERROR) {
      fail(ErrorKind::damaged, "is not a valid xz or lzma stream");
    }
    // The dictionary's pages count only once they are written.
    workspace.reserve(Use::decompressor,
                      std::min<std::uint64_t>(allocated, decoder.stream.total_out + kDecoderState));
    return result == LZMA_STREAM_END;
  }

 private:
  // No .lzma header starts as an .xz one does, and every preset gives it the same first byte.
  LzmaFormat format_of(Bytes start) const {
    if (format_ == LzmaFormat::raw || start.empty()) return format_;
    if (start[0] == std::byte{0xfd}) return LzmaFormat::xz;
    return start[0] == std::byte{0x5d} ? LzmaFormat::alone : format_;
  }

  LzmaFormat format_;
  LzmaFilters filters_;
};

class Lzma final : public StreamCodec {
 public:
  explicit Lzma(const Json& configuration)
      : format_(
            static_cast<LzmaFormat>(std::max(read_setting(configuration, "format", 1, 0, 3), 1))),
        check_(
            read_setting(configuration, "check", kDefaultCheck, kDefaultCheck, LZMA_CHECK_ID_MAX)),
        preset_(read_lzma_preset(configuration)),
        filters_(read_filters(configuration, format_)),
        decompressor_(format_, filters_) {
    if (const Json* list = find_member(configuration, "filters")) filters_text_ = dump_json(*list);
  }

  std::string name() const override { return "lzma"; }
  std::string label() const override {
    return filters_text_.empty() ? fmt::format("lzma:{}", preset_ & LZMA_PRESET_LEVEL_MASK)
                                 : name();
  }

  std::string configuration(Dialect /*dialect*/) const override {
    // Python takes a preset or filters, never both.
    const bool listed = !filters_text_.empty();
    return fmt::format(R"({{"format": {}, "check": {}, "preset": {}, "filters": {}}})",
                       static_cast<int>(format_), check_, listed ? "null" : std::to_string(preset_),
                       listed ? filters_text_ : "null");
  }

  // Only xz is sure to be LZMA2, which stores what it cannot shrink.
  std::size_t max_encoded(std::size_t size) const override {
    return size + size / (format_ == LzmaFormat::xz ? 64 : 3) + kKiB;
  }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size,
            .scan_memory =
                buffers(size).total() + std::min(size, filters_.dictionary_size()) + kDecoderState,
            .encode_memory = encoder_memory(filters_.fitted_to(size)),
            .decode_cost = 25.0,
            .encode_cost = 250.0};
  }

  std::size_t encode(Bytes in, bool /*split*/, MutableBytes out,
                     Workspace& workspace) const override {
    const LzmaFilters filters = filters_.fitted_to(in.size());
    workspace.reserve(Use::compressor, encoder_memory(filters));
    auto& encoder = workspace.context<Encoder>();
    check_set_up(set_up_encoder(encoder.stream, filters));
    MutableBytes unfilled = out;
    for (lzma_ret result = LZMA_OK; result != LZMA_STREAM_END;) {
      workspace.call().check();
      const std::size_t offered = std::min(in.size(), kSlice);
      Bytes slice = in.first(offered);
      result = encoder.run(slice, unfilled, in.empty() ? LZMA_FINISH : LZMA_RUN);
      if (result != LZMA_STREAM_END) check_set_up(result);
      in = in.subspan(offered - slice.size());
    }
    return out.size() - unfilled.size();
  }

 private:
  static std::size_t encoder_memory(const LzmaFilters& filters) {
    return lzma_raw_encoder_memusage(filters.list().data());
  }

  lzma_ret set_up_encoder(lzma_stream& stream, const LzmaFilters& filters) const {
    const auto list = filters.list();
    if (format_ == LzmaFormat::raw) return lzma_raw_encoder(&stream, list.data());
    if (format_ == LzmaFormat::xz) {
      return lzma_stream_encoder(
          &stream, list.data(),
          check_ == kDefaultCheck ? LZMA_CHECK_CRC64 : static_cast<lzma_check>(check_));
    }
    if (list[0].id != LZMA_FILTER_LZMA1) return LZMA_OPTIONS_ERROR;
    return lzma_alone_encoder(&stream, static_cast<const lzma_options_lzma*>(list[0].options));
  }

  const Decompressor& decompressor() const override { return decompressor_; }

  LzmaFormat format_;
  int check_;
  std::uint32_t preset_;
  LzmaFilters filters_;
  std::string filters_text_;  // Empty where the preset stands for them.
  LzmaDecompressor decompressor_;
};

}  // namespace

CodecPointer lzma_codec(const Json& configuration) { return std::make_shared<Lzma>(configuration); }

std::unique_ptr<Decompressor> xz_decompressor() {
  return std::make_unique<LzmaDecompressor>(LzmaFormat::xz,
                                            LzmaFilters(LZMA_FILTER_LZMA2, LZMA_PRESET_DEFAULT));
}

std::unique_ptr<Decompressor> lzma_decompressor() {
  return std::make_unique<LzmaDecompressor>(LzmaFormat::alone,
                                            LzmaFilters(LZMA_FILTER_LZMA1, LZMA_PRESET_DEFAULT));
}

}  // namespace headrace
