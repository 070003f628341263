#include "codec/chain.h"

#include <blosc.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "codec/registry.h"
#include "support/rng.h"
#include "support/throws.h"

namespace headrace {
namespace {

ItemType words(std::size_t size) { return {{DataType::Kind::opaque, size}}; }

using Data = std::vector<std::byte>;

class CountingInput final : public Input {
 public:
  explicit CountingInput(Bytes bytes) : bytes_(bytes) {}
  std::uint64_t size() const override { return bytes_.size(); }
  Bytes view(ByteRange range, Workspace& /*workspace*/) const override {
    viewed += range.size;
    // A copy of its own, so that the sanitizer sees a read past the range or after the next view.
    last_ = Data(bytes_.begin() + static_cast<std::ptrdiff_t>(range.offset),
                 bytes_.begin() + static_cast<std::ptrdiff_t>(range.end()));
    return last_;
  }

  mutable std::size_t viewed = 0;

 private:
  Bytes bytes_;
  mutable Data last_;
};

Data split_planes(const Data& values, std::size_t size) {
  Data planes(values.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    planes[i % size * (values.size() / size) + i / size] = values[i];
  return planes;
}

class ChainTest : public testing::Test {
 protected:
  static Chain chain_of(std::initializer_list<const char*> labels, std::size_t size) {
    std::vector<CodecPointer> codecs;
    for (const char* label : labels) {
      if (CodecPointer codec = parse_codec(label, words(2))) codecs.push_back(std::move(codec));
    }
    return {std::move(codecs), size};
  }

  Data encode(const Chain& chain, const Data& values, std::size_t value_size = 2) {
    const bool split = chain.takes_planes(value_size);
    Data encoded(chain.max_encoded());
    encoded.resize(chain.encode(split ? split_planes(values, value_size) : values, split, encoded,
                                workspace_));
    return encoded;
  }

  // The bytes of `wanted`, or of all.
  Data decode(const Chain& chain, const Input& input, std::size_t value_size = 2,
              std::optional<ByteRange> range = {}) {
    const ByteRange wanted = range.value_or(ByteRange{0, chain.size()});
    Data all(chain.size());
    const auto next = [&](std::size_t offset) {
      return std::max<std::size_t>(offset, wanted.offset);
    };
    const auto keep = [&](const Piece& piece) {
      if (!piece.split) std::memcpy(&all[piece.offset], piece.planes[0], piece.size);
      for (std::size_t i = 0; piece.split && i < piece.size; ++i)
        all[piece.offset + i] = piece.planes[i % value_size][i / value_size];
    };
    chain.scan(input, {chain.size(), value_size, wanted.end(), next, true}, keep, workspace_);
    const Bytes part = Bytes(all).subspan(wanted.offset, wanted.size);
    return {part.begin(), part.end()};
  }

  Budget budget_;
  Call call_;
  MemoryReservation reservation_{budget_, 256 * kMiB, 0, call_};
  Workspace workspace_{reservation_, call_};
};

TEST_F(ChainTest, BloscFramesGoBothWaysBetweenUsAndTheLibrary) {
  for (int seed = 0; seed < 400; ++seed) {
    Rng rng(seed);
    const auto size = rng.pick<std::size_t>({1, 2, 4, 8, 16});
    const std::size_t type_size = rng.one_in(5) ? rng.between(1, 20) : size;
    const char* const name = rng.pick({"lz4", "lz4", "zstd", "zstd", "blosclz", "zlib", "lz4hc"});
    const auto level = static_cast<int>(rng.between(0, 6));
    const int shuffle = rng.pick({0, 1, 1, 2});
    const auto block = rng.pick<std::size_t>({0, 128, 333, 1024, 5000});
    const Data values =
        rng.bytes(size * rng.between(1, rng.one_in(3) ? 40 : 3000), rng.pick({1U, 3U, 255U}));
    const Json settings = {{"cname", name},
                           {"clevel", level},
                           {"shuffle", shuffle},
                           {"typesize", type_size},
                           {"blocksize", block}};
    const Chain chain({make_codec("blosc", settings, words(size))}, values.size());
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, dump_json(settings)));

    const Data ours = encode(chain, values, size);
    ASSERT_LE(ours.size(), values.size() + BLOSC_MAX_OVERHEAD);
    Data decoded(values.size());
    ASSERT_EQ(blosc_decompress_ctx(ours.data(), decoded.data(), decoded.size(), 1),
              std::ssize(values));
    ASSERT_TRUE(decoded == values);
    ASSERT_TRUE(decode(chain, CountingInput(ours), size) == values);

    Data theirs(values.size() + BLOSC_MAX_OVERHEAD);
    theirs.resize(blosc_compress_ctx(level, shuffle, type_size, values.size(), values.data(),
                                     theirs.data(), theirs.size(), name, block, 1));
    ASSERT_TRUE(decode(chain, CountingInput(theirs), size) == values);
  }
}

TEST_F(ChainTest, TheLibraryReadsBloscFramesWithSeveralAutomaticBlocks) {
  const Data values = Rng(1).bytes(kMiB + 4000, 3);
  for (const std::size_t size : {1, 2, 4, 8, 16}) {
    for (const char* label : {"blosc-lz4:9", "blosc-zstd:1"}) {
      SCOPED_TRACE(fmt::format("{}, values of {} bytes", label, size));
      const Chain chain({parse_codec(label, words(size))}, values.size());
      const Data ours = encode(chain, values, size);
      Data decoded(values.size());
      ASSERT_EQ(blosc_decompress_ctx(ours.data(), decoded.data(), decoded.size(), 1),
                std::ssize(values));
      EXPECT_TRUE(decoded == values);
    }
  }
}

TEST_F(ChainTest, ReadsBloscBlocksThatLieOutOfOrder) {
  const Data values = Rng(1).bytes(2048, 3);
  const Chain chain({make_codec("blosc", {{"blocksize", 1024}}, words(2))}, values.size());
  Data frame = encode(chain, values);
  const auto first = load<std::uint32_t>(&frame[16]);
  const auto second = load<std::uint32_t>(&frame[20]);
  std::rotate(frame.begin() + first, frame.begin() + second, frame.end());
  store(&frame[16], static_cast<std::uint32_t>(first + frame.size() - second));
  store(&frame[20], first);
  EXPECT_TRUE(decode(chain, CountingInput(frame)) == values);
}

TEST_F(ChainTest, ReadsOnlyTheWantedPartOfRawAndBloscChunksButAllOfAChecksummedOne) {
  const Data values = Rng(1).bytes(2 * kMiB, 3);
  const ByteRange wanted = {kMiB + 1000, 64};
  const auto viewed = [&](const Chain& chain) {
    const Data encoded = encode(chain, values);
    const CountingInput input(encoded);
    EXPECT_TRUE(std::ranges::equal(decode(chain, input, 2, wanted),
                                   Bytes(values).subspan(wanted.offset, wanted.size)));
    return static_cast<double>(input.viewed) / static_cast<double>(encoded.size());
  };
  EXPECT_LT(viewed(chain_of({"none"}, values.size())), 0.001);
  EXPECT_LT(viewed(chain_of({"blosc-lz4:5"}, values.size())), 0.13);
  EXPECT_EQ(viewed(chain_of({"blosc-lz4:5", "crc32c"}, values.size())), 1.0);
}

TEST_F(ChainTest, DecodesALargeStreamInSlicesAndNoticesWhenItIsCutOrTooLong) {
  const Data values = Rng(1).bytes(5 * kMiB, 3);
  for (const char* label : {"zstd:1", "gzip:1", "zlib:1"}) {
    SCOPED_TRACE(label);
    const Chain chain = chain_of({label}, values.size());
    Data encoded = encode(chain, values);
    EXPECT_TRUE(decode(chain, MemoryInput(encoded)) == values);
    EXPECT_LT(reservation_.peak(), values.size());
    EXPECT_THAT([&] { decode(chain_of({label}, values.size() - 2), MemoryInput(encoded)); },
                FailsWith(ErrorKind::damaged, "more than"));
    EXPECT_THAT([&] { decode(chain_of({label}, values.size() + 2), MemoryInput(encoded)); },
                FailsWith(ErrorKind::damaged, "decodes to 5242880"));
    encoded.pop_back();
    EXPECT_THAT([&] { decode(chain, MemoryInput(encoded)); },
                FailsWith(ErrorKind::damaged, "ends early"));
  }
}

TEST_F(ChainTest, GathersTheSlicesOfALargeStreamForTheCodecWithin) {
  const Data values = Rng(1).bytes(16 * kMiB + 1000, 3);
  for (const char* label : {"zstd:1", "gzip:1"}) {
    const Chain chain = chain_of({"crc32c", label}, values.size());
    const Data encoded = encode(chain, values);
    const CountingInput input(encoded);
    EXPECT_TRUE(decode(chain, input) == values) << label;
  }
}

TEST_F(ChainTest, ReadsSeveralGzipMembersOrZstdFramesInARow) {
  for (const std::size_t half : {std::size_t{1000}, 3 * kMiB}) {
    for (const char* label : {"zstd:1", "gzip:1"}) {
      Data values = Rng(1).bytes(half, 3);
      Data encoded = encode(chain_of({label}, half), values);
      for (Data* twice : {&values, &encoded}) {
        const Data once = *twice;
        twice->insert(twice->end(), once.begin(), once.end());
      }
      EXPECT_TRUE(decode(chain_of({label}, 2 * half), MemoryInput(encoded)) == values)
          << label << half;
      EXPECT_FALSE(chain_of({label}, 2 * half).check(encoded, workspace_)) << label << half;
    }
  }
}

TEST_F(ChainTest, RefusesEveryTruncationAlsoWhenOnlyChecking) {
  const Data values = Rng(1).bytes(600, 3);
  for (const char* label :
       {"none", "blosc-lz4", "blosc-zstd", "blosc-zlib", "zstd", "gzip", "zlib", "crc32c"}) {
    const Chain chain = chain_of({label}, values.size());
    const Data encoded = encode(chain, values);
    EXPECT_TRUE(chain.check(encoded, workspace_));
    for (std::size_t size = 0; size < encoded.size(); ++size) {
      const Bytes cut = Bytes(encoded).first(size);
      ASSERT_THAT([&] { decode(chain, CountingInput(cut)); }, FailsWith(ErrorKind::damaged, ""))
          << label << size;
      ASSERT_THAT([&] { chain.check(cut, workspace_); }, FailsWith(ErrorKind::damaged, ""))
          << label << size;
    }
  }
}

TEST_F(ChainTest, AChecksumCatchesEveryChangedByteAndBloscSurvivesThemAll) {
  const Data values = Rng(1).bytes(1500, 3);
  for (const char* name : {"lz4", "zstd", "blosclz"}) {
    const CodecPointer blosc = make_codec("blosc", {{"cname", name}, {"blocksize", 512}}, words(2));
    const Chain plain({blosc}, values.size());
    const Chain checked({blosc, parse_codec("crc32c", {})}, values.size());
    const Data encoded = encode(checked, values);
    for (std::size_t at = 0; at < encoded.size(); ++at) {
      Data changed = encoded;
      changed[at] ^= static_cast<std::byte>(1 << at % 8);
      ASSERT_THAT([&] { checked.check(changed, workspace_); },
                  FailsWith(ErrorKind::damaged, "checksum"));
      try {
        decode(plain, CountingInput(changed));
      } catch (const Error& error) {
        ASSERT_THAT(error.kind(),
                    testing::AnyOf(ErrorKind::damaged, ErrorKind::unsupported, ErrorKind::memory));
      }
    }
  }
}

}  // namespace
}  // namespace headrace
