// What every codec must do, alone and behind others. tests/formats checks the bytes themselves.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/checksum.h"
#include "codec/chain.h"
#include "codec/registry.h"
#include "support/rng.h"
#include "support/throws.h"

namespace headrace {
namespace {

using Data = std::vector<std::byte>;

// All are lossless for 16-bit integers.
constexpr std::array kChains = {
    R"([{"id": "bz2", "level": 1}])",
    R"([{"id": "lzma", "preset": 0}])",
    R"([{"id": "lzma", "format": 2, "preset": 0}])",
    R"([{"id": "lzma", "format": 3, "filters": [{"id": 3, "dist": 2}, {"id": 33, "preset": 0}]}])",
    R"([{"id": "lz4"}])",
    R"([{"id": "lz4_block_stream", "blockSize": 101}])",
    R"([{"id": "imagecodecs_lz4"}])",
    R"([{"id": "imagecodecs_lz4f"}])",
    R"([{"id": "shuffle"}, {"id": "zlib"}])",
    R"([{"id": "shuffle", "elementsize": 7}, {"id": "zstd"}])",
    R"([{"id": "fletcher32"}, {"id": "shuffle"}, {"id": "gzip"}, {"id": "crc32"}, {"id": "lz4"}])",
    R"([{"id": "adler32"}, {"id": "jenkins_lookup3"}])",
    R"([{"id": "delta", "astype": ">i4"}, {"id": "blosc"}])",
    R"([{"id": "astype", "encode_dtype": "f4"}, {"id": "bitround", "keepbits": 16}])",
    R"([{"id": "astype", "encode_dtype": "f8"}, {"id": "quantize", "digits": 1, "astype": "f4"}])",
    R"([{"id": "fixedscaleoffset", "offset": 0.5, "scale": 2, "astype": "f8"}])",
};

// Charges for what it reads, as a stored chunk does.
class BufferedInput final : public Input {
 public:
  explicit BufferedInput(Bytes bytes) : bytes_(bytes) {}
  std::uint64_t size() const override { return bytes_.size(); }
  Bytes view(ByteRange range, Workspace& workspace) const override {
    const MutableBytes out = workspace.buffer(Workspace::Use::input, range.size);
    std::memcpy(out.data(), &bytes_[range.offset], range.size);
    return out;
  }

 private:
  Bytes bytes_;
};

class EveryCodecTest : public testing::Test {
 protected:
  static Chain chain_of(const std::string& text, const char* type, std::size_t size) {
    std::vector<CodecPointer> codecs;
    for (const Json& codec : parse_json(text)) {
      codecs.push_back(make_codec(codec["id"].get<std::string>(), codec,
                                  output_of(codecs, {DataType::parse(type)})));
    }
    return {std::move(codecs), size};
  }

  Data encode(const Chain& chain, Bytes values) {
    Data encoded(chain.max_encoded_for(values));
    encoded.resize(chain.encode(values, false, encoded, workspace_));
    return encoded;
  }

  // A chunk of `size` bytes, from `start` on.
  Data decode(const Chain& chain, const Data& encoded, std::size_t size, std::size_t value_size = 2,
              std::size_t start = 0) {
    Data all(size);
    const auto next = [&](std::size_t offset) { return std::max(offset, start); };
    const auto keep = [&](const Piece& piece) {
      ASSERT_LE(piece.offset + piece.size, size);
      std::memcpy(&all[piece.offset], piece.planes[0], piece.size);
    };
    chain.scan(MemoryInput(encoded), {size, value_size, size, next}, keep, workspace_);
    return {all.begin() + static_cast<std::ptrdiff_t>(start), all.end()};
  }

  // Every truncation is damage, and no changed bit does worse than that.
  void spoil(const Chain& chain, const Data& encoded, std::size_t value_size) {
    for (std::size_t at = 0; at < encoded.size(); ++at) {
      const Data cut(encoded.begin(), encoded.begin() + static_cast<std::ptrdiff_t>(at));
      ASSERT_THAT([&] { decode(chain, cut, chain.size(), value_size); },
                  FailsWith(ErrorKind::damaged, ""))
          << at;
      Data changed = encoded;
      changed[at] ^= static_cast<std::byte>(1 << at % 8);
      try {
        chain.check(changed, workspace_);
        decode(chain, changed, chain.size(), value_size);
      } catch (const Error& error) {
        ASSERT_THAT(error.kind(),
                    testing::AnyOf(ErrorKind::damaged, ErrorKind::unsupported, ErrorKind::memory));
      }
    }
  }

  Budget budget_;
  Call call_;
  MemoryReservation reservation_{budget_, 64 * kMiB, 0, call_};
  Workspace workspace_{reservation_, call_};
};

TEST_F(EveryCodecTest, GivesBackWholeChunksPartsOfThemAndOnesCutShort) {
  for (const char* text : kChains) {
    SCOPED_TRACE(text);
    const Chain chain = chain_of(text, "u2", 9000);
    for (const std::size_t size : {9000, 3002, 2}) {
      const Data values = Rng(1).bytes(size, size == 9000 ? 3 : 255);
      const Data encoded = encode(chain, values);
      EXPECT_TRUE(decode(chain, encoded, size) == values);
      EXPECT_TRUE(decode(chain, encoded, size, 2, size - 2) ==
                  Data(values.end() - 2, values.end()));
      if (size == chain.size()) {
        EXPECT_TRUE(chain.check(encoded, workspace_));
      }
    }
  }
}

TEST_F(EveryCodecTest, SurvivesEveryTruncationAndChangedBit) {
  for (const char* text : kChains) {
    SCOPED_TRACE(text);
    const Chain chain = chain_of(text, "u2", 240);
    spoil(chain, encode(chain, Rng(1).bytes(240, 1)), 2);
  }
  const Chain bits = chain_of(R"([{"id": "packbits"}])", "bool", 77);
  spoil(bits, encode(bits, Rng(1).bytes(77, 1)), 1);
}

TEST_F(EveryCodecTest, HoldsNoMoreThanItsTraitsSay) {
  const auto holds = [&](const char* text, std::size_t size) {
    SCOPED_TRACE(text);
    const Chain chain = chain_of(text, "u2", size);
    const Data values(size, std::byte{7});
    Data encoded(chain.max_encoded());
    MemoryReservation encoding(budget_, 64 * kMiB, 0, call_);
    Workspace encoder(encoding, call_);
    encoded.resize(chain.encode(values, false, encoded, encoder));
    EXPECT_LE(encoding.peak(), chain.traits().encode_memory);

    MemoryReservation decoding(budget_, 64 * kMiB, 0, call_);
    Workspace decoder(decoding, call_);
    const auto all = [](std::size_t offset) { return offset; };
    chain.scan(BufferedInput(encoded), {size, 2, size, all}, [](const Piece&) {}, decoder);
    EXPECT_LE(decoding.peak(), chain.traits().scan_memory);
  };
  for (const char* text : kChains) holds(text, 300'000);
  for (const char* text : {kChains[0], kChains[1], kChains[7], kChains[8]}) holds(text, 5 * kMiB);
}

TEST_F(EveryCodecTest, StringsOfAnyLengthGoThroughEveryCompressor) {
  const std::string longest(70'000, 'x');
  std::vector<std::string_view> strings = {{}, "plain", "\xc5\xbe\"\n", "\xf0\x9f\x98\x80", ""};
  const Bytes views = std::as_bytes(std::span(strings));
  for (const char* serialiser : {"vlen-utf8", "vlen-bytes", "json2"}) {
    for (const char* behind : {"crc32", "gzip", "zlib", "zstd", "blosc", "lzma", "lz4",
                               "lz4_block_stream", "imagecodecs_lz4", "imagecodecs_lz4f", "bz2"}) {
      const std::string text =
          fmt::format(R"([{{"id": "{}"}}, {{"id": "{}"}}])", serialiser, behind);
      SCOPED_TRACE(text);
      const Chain chain = chain_of(text, "string", views.size());
      strings.back() = longest;
      const Data encoded = encode(chain, views);
      const Data decoded = decode(chain, encoded, views.size(), sizeof(std::string_view));
      for (std::size_t i = 0; i < strings.size(); ++i) {
        EXPECT_TRUE(load<std::string_view>(&decoded[i * sizeof(std::string_view)]) == strings[i]);
      }
      EXPECT_TRUE(chain.check(encoded, workspace_));
      strings.back() = "short";
      spoil(chain, encode(chain, views), sizeof(std::string_view));
    }
    const Chain bare =
        chain_of(fmt::format(R"([{{"id": "{}"}}])", serialiser), "string", views.size());
    spoil(bare, encode(bare, views), sizeof(std::string_view));
  }
}

TEST_F(EveryCodecTest, StringsAreNeverTakenForNumbers) {
  EXPECT_THAT([] { chain_of(R"([{"id": "vlen-utf8"}])", "u8", 64); },
              FailsWith(ErrorKind::damaged, "only for strings"));
  EXPECT_THAT([] { chain_of(R"([{"id": "crc32"}, {"id": "vlen-utf8"}])", "string", 64); },
              FailsWith(ErrorKind::damaged, "must come first"));
}

TEST(Checksum, XxHash32GivesItsPublishedValues) {
  EXPECT_EQ(xxhash32({}, 0), 0x02cc5d05U);
  EXPECT_EQ(xxhash32(as_bytes("Nobody inspects the spammish repetition"), 0), 0xe2293b2fU);
}

}  // namespace
}  // namespace headrace
