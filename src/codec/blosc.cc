#include <blosc.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/fail.h"
#include "codec/blosc_reader.h"
#include "codec/blosc_writer.h"
#include "codec/factories.h"
#include "codec/settings.h"

namespace headrace {
namespace {

using Shuffle = BloscSettings::Shuffle;

constexpr std::array<std::string_view, 3> kShuffles = {"noshuffle", "shuffle", "bitshuffle"};
constexpr std::array<std::string_view, 6> kCompressors = {"blosclz", "lz4",  "lz4hc",
                                                          "snappy",  "zlib", "zstd"};

// Whether blocks can be decoded one by one. If a value straddles two, the frame must be decoded
// whole.
bool can_decode_part(const BloscHeader& header, std::size_t value_size) {
  return header.has(BloscHeader::kUncompressed) || header.block_size % value_size == 0;
}

class Blosc final : public Codec {
 public:
  explicit Blosc(BloscSettings settings) : writer_(std::move(settings)) {}

  std::string name() const override { return "blosc"; }

  std::string label() const override {
    const BloscSettings& settings = writer_.settings();
    const std::string label = fmt::format("blosc-{}:{}", settings.compressor, settings.level);
    return settings.shuffle == Shuffle::byte ? label
                                             : fmt::format("{} ({})", label, shuffle_name());
  }

  std::string configuration(Dialect dialect) const override {
    const BloscSettings& settings = writer_.settings();
    const std::string shuffle =
        dialect == Dialect::zarr2
            ? std::to_string(static_cast<int>(settings.shuffle))
            : fmt::format(R"("{}", "typesize": {})", shuffle_name(), settings.value_size);
    return fmt::format(R"({{"cname": "{}", "clevel": {}, "shuffle": {}, "blocksize": {}}})",
                       settings.compressor, settings.level, shuffle, settings.block_size);
  }

  CodecTraits traits(std::size_t size) const override {
    const BloscSettings& settings = writer_.settings();
    const std::size_t block = writer_.largest_block(size);
    // The smallest block size gives the largest table. c-blosc's automatic blocks are never under 8
    // KiB.
    const std::size_t smallest = std::clamp<std::size_t>(
        settings.block_size == 0 ? 8 * kKiB : settings.block_size, 64, 8 * kKiB);
    const std::size_t table = ceil_div(size, smallest) * sizeof(std::uint32_t);
    const bool fast = settings.compressor == "lz4" || settings.compressor == "blosclz";
    // A small chunk is fetched whole. Of a larger one, the first request fetches the header and the
    // table.
    const std::size_t head =
        size <= 64 * kKiB ? max_encoded(size) : std::min(BloscHeader::kSize + table, 64 * kKiB);
    return {.can_decode_part = true,
            .grain = block,
            .head = head,
            .scan_memory = 3 * Buffer::footprint(block + kKiB) + Buffer::footprint(3 * table) +
                           Buffer::footprint(head) + blosc_library_memory(block),
            .encode_memory = writer_.memory(size),
            .decode_cost = fast ? 0.3 : 0.8,
            .encode_cost = fast ? 0.6 : 1.5 * settings.level};
  }

  std::size_t largest_chunk() const override { return BLOSC_MAX_BUFFERSIZE; }
  // The slack is for writers that pad their frames.
  std::size_t max_encoded(std::size_t size) const override {
    return BloscWriter::max_encoded(size) + 64;
  }
  bool takes_planes(std::size_t value_size) const override {
    return writer_.takes_planes(value_size);
  }

  std::size_t encode(Bytes in, bool split, MutableBytes out, Workspace& workspace) const override {
    return writer_.encode(in, split, out, workspace);
  }

  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    const BloscHeader header = BloscHeader::parse(in, in.size());
    if (header.size > capacity) fail_too_large(capacity);
    if (header.frame_size != in.size()) note_lenient_decode(workspace);
    const MutableBytes out = workspace.buffer(use, header.size);
    decode_blosc_frame(in, header, out, workspace);
    return out;
  }

  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const override {
    BloscReader reader(input, wanted.size, workspace);
    if (can_decode_part(reader.header(), wanted.value_size)) return reader.scan(wanted, visit);
    Codec::scan(input, wanted, visit, workspace);
  }

  void ranges(const Input& input, const WantedRanges& wanted, RangeVisitor visit,
              Workspace& workspace) const override {
    BloscReader reader(input, wanted.size, workspace);
    if (can_decode_part(reader.header(), wanted.value_size)) return reader.ranges(wanted, visit);
    Codec::ranges(input, wanted, visit, workspace);
  }

  std::size_t grain(const Input& input, std::size_t size, Workspace& workspace) const override {
    return std::min(size, BloscReader(input, size, workspace).header().block_size);
  }

  bool check(Bytes in, std::size_t size, Workspace& workspace) const override {
    const auto all = [](std::size_t offset) { return offset; };
    const MemoryInput input(in);
    BloscReader reader(input, size, workspace);
    reader.ranges({.size = size, .end = size, .next = all}, [](ByteRange) {});
    return reader.header().frame_size == in.size();
  }

 private:
  std::string_view shuffle_name() const {
    return kShuffles[static_cast<std::size_t>(writer_.settings().shuffle)];
  }

  BloscWriter writer_;
};

// Each frame says how it is shuffled, so a spelling that we do not know matters only for writing.
Shuffle read_shuffle(const Json& configuration, std::size_t value_size) {
  const std::string given = read_text_setting(configuration, "shuffle");
  const auto is = [&](std::initializer_list<std::string_view> spellings) {
    return std::ranges::count(spellings, given) > 0;
  };
  if (is({"0", "noshuffle", "none", "false"})) return Shuffle::none;
  if (is({"2", "bitshuffle", "bit"})) return Shuffle::bit;
  return is({"-1", "autoshuffle"}) && value_size == 1 ? Shuffle::bit : Shuffle::byte;
}

}  // namespace

CodecPointer blosc_codec(const Json& configuration, std::size_t value_size) {
  constexpr int kMax = std::numeric_limits<int>::max();
  BloscSettings settings = {.compressor = read_text_setting(configuration, "cname")};
  if (settings.compressor.empty()) settings.compressor = "lz4";
  if (std::ranges::count(kCompressors, settings.compressor) == 0) {
    fail(ErrorKind::unsupported,
         "blosc has no compressor '{:.80}'; it has lz4, lz4hc, zstd, zlib, blosclz and snappy",
         settings.compressor);
  }
  settings.level = read_clamped_setting(configuration, "clevel", 5, 0, 9);
  settings.shuffle = read_shuffle(configuration, value_size);
  settings.block_size = read_clamped_setting(configuration, "blocksize", 0, 0, kMax);
  settings.value_size = read_clamped_setting(configuration, "typesize", 0, 0, kMax);
  if (settings.value_size == 0) settings.value_size = value_size;
  if (settings.value_size > BLOSC_MAX_TYPESIZE) settings.value_size = 1;
  return std::make_shared<Blosc>(std::move(settings));
}

}  // namespace headrace
