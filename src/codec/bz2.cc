#include <bzlib.h>

#include <algorithm>

#include "base/fail.h"
#include "codec/decompressor.h"
#include "codec/factories.h"
#include "codec/settings.h"
#include "codec/stream.h"

namespace headrace {
namespace {

using Use = Workspace::Use;

constexpr int kMaxLevel = 9;

// A level is the size of a block, in units of 100,000 bytes. The formulas are from bzip2's manual.
std::size_t decompressor_memory(int level) { return Buffer::footprint(100'000 + level * 400'000); }
std::size_t compressor_memory(int level) { return Buffer::footprint(400'000 + level * 800'000); }

// The library allocates its state anew for each stream. It gets that memory from one of the
// workspace's buffers, which avoids page faults and leaves nothing to free.
struct Bz2Stream {
  void reset(MutableBytes memory) {
    unused = memory;
    state = {};
    state.opaque = this;
    state.bzalloc = [](void* self, int count, int size) -> void* {
      MutableBytes& rest = static_cast<Bz2Stream*>(self)->unused;
      const std::size_t wanted = round_up<std::size_t>(static_cast<std::size_t>(count) * size, 64);
      return wanted > rest.size() ? nullptr : std::exchange(rest, rest.subspan(wanted)).data();
    };
    state.bzfree = [](void* /*self*/, void* /*memory*/) {};
  }

  // Runs `work`, and removes what it has used from the front of `in` and `out`.
  template <typename Work>
  int run(Bytes& in, MutableBytes& out, const Work& work) {
    return step_stream(state, in, out, work).value_or(BZ_DATA_ERROR);
  }

  bz_stream state{};
  MutableBytes unused;
};

class Bz2Decompressor final : public Decompressor {
 public:
  void begin(Bytes start, const StreamLimits& /*limits*/, Workspace& workspace) const override {
    // The level is the digit after "BZh".
    const int level = start.size() < 4 ? kMaxLevel : std::to_integer<int>(start[3]) - '0';
    if (level < 1 || level > kMaxLevel) fail_header();
    auto& stream = workspace.context<Bz2Stream>();
    stream.reset(workspace.buffer(Use::decompressor, decompressor_memory(level)));
    if (BZ2_bzDecompressInit(&stream.state, 0, 0) != BZ_OK) throw std::bad_alloc();
  }

  bool step(Bytes& in, MutableBytes& out, Workspace& workspace) const override {
    const int result = workspace.context<Bz2Stream>().run(in, out, BZ2_bzDecompress);
    if (result == BZ_DATA_ERROR_MAGIC) fail_header();
    if (result == BZ_MEM_ERROR) throw std::bad_alloc();
    if (result < 0) {
      fail(ErrorKind::damaged, "has a bzip2 block that is malformed or fails its checksum");
    }
    return result == BZ_STREAM_END;
  }

 private:
  [[noreturn]] static void fail_header() {
    fail(ErrorKind::damaged, "is not a valid bzip2 stream");
  }
};

class Bz2 final : public StreamCodec {
 public:
  explicit Bz2(int level) : level_(level) {}

  std::string name() const override { return "bz2"; }
  std::string label() const override { return fmt::format("bz2:{}", level_); }
  std::string configuration(Dialect /*dialect*/) const override {
    return fmt::format(R"({{"level": {}}})", level_);
  }
  std::size_t max_encoded(std::size_t size) const override { return size + size / 64 + kKiB; }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size,
            .scan_memory = buffers(size).total() + decompressor_memory(level_),
            .encode_memory = compressor_memory(level_),
            .decode_cost = 35.0,
            .encode_cost = 80.0};
  }

  std::size_t encode(Bytes in, bool /*split*/, MutableBytes out,
                     Workspace& workspace) const override {
    Bz2Stream stream;
    stream.reset(workspace.buffer(Use::compressor, compressor_memory(level_)));
    if (BZ2_bzCompressInit(&stream.state, level_, 0, 0) != BZ_OK) throw std::bad_alloc();
    MutableBytes unfilled = out;
    for (int result = BZ_RUN_OK; result != BZ_STREAM_END;) {
      workspace.call().check();
      const int action = in.empty() ? BZ_FINISH : BZ_RUN;
      const std::size_t offered = std::min(in.size(), kSlice);
      Bytes slice = in.first(offered);
      result = stream.run(slice, unfilled,
                          [&](bz_stream* state) { return BZ2_bzCompress(state, action); });
      HEADRACE_ASSERT(result > 0 && !unfilled.empty());
      in = in.subspan(offered - slice.size());
    }
    return out.size() - unfilled.size();
  }

 private:
  const Decompressor& decompressor() const override { return decompressor_; }

  int level_;
  Bz2Decompressor decompressor_;
};

}  // namespace

CodecPointer bz2_codec(const Json& configuration) {
  return std::make_shared<Bz2>(
      read_clamped_setting(configuration, "level", kMaxLevel, 1, kMaxLevel));
}

std::unique_ptr<Decompressor> bz2_decompressor() { return std::make_unique<Bz2Decompressor>(); }

}  // namespace headrace
