#include "codec/hdf5/filter_codecs.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>

#include "base/strings.h"
#include "codec/decode_only_codec.h"

namespace headrace::hdf5 {
namespace {

// Reads a chunk's bytes sequentially, with bounds checks. Numbers are big-endian.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  Bytes take(std::size_t size) {
    if (size > rest_.size()) fail(ErrorKind::damaged, "ends too soon (truncated upload?)");
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }
  template <typename T>
  std::size_t number() {
    return load_big_endian<T>(take(sizeof(T)).data());
  }

 private:
  Bytes rest_;
};

void decompress_lz4(Bytes in, MutableBytes out) {
  if (in.size() > INT32_MAX || out.size() > INT32_MAX ||
      LZ4_decompress_safe(as_text(in).data(), reinterpret_cast<char*>(out.data()),
                          static_cast<int>(in.size()),
                          static_cast<int>(out.size())) != std::ssize(out)) {
    fail(ErrorKind::damaged, "holds an lz4 block that does not decode");
  }
}

// Reads the decoded size that a chunk starts with, and returns a buffer of that size.
MutableBytes stated_output(Cursor& in, std::size_t capacity, Workspace::Use use,
                           Workspace& workspace) {
  const std::size_t size = in.number<std::uint64_t>();
  if (size > capacity) fail_too_large(capacity);
  return workspace.buffer(use, size);
}

class Compressor : public DecodeOnlyCodec {
 public:
  explicit Compressor(std::string name) : DecodeOnlyCodec(std::move(name), Role::compressor) {}
  std::size_t max_encoded(std::size_t size) const override { return size + size / 16 + 1024; }
};

// LZF is a sequence of control bytes. One below 32 starts a run of literals, and any other gives
// the length and the distance of a match.
class Lzf final : public Compressor {
 public:
  Lzf() : Compressor("lzf") {}

  Bytes decode(Bytes stored, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    const MutableBytes out = workspace.buffer(use, capacity);
    std::size_t at = 0;
    for (Cursor in(stored); !in.done();) {
      const std::size_t control = in.number<std::uint8_t>();
      std::size_t length = control < 32 ? control + 1 : control / 32 + 2;
      if (control / 32 == 7) length += in.number<std::uint8_t>();
      if (length > capacity - at) fail_too_large(capacity);
      if (control < 32) {
        std::memcpy(&out[at], in.take(length).data(), length);
      } else {
        const std::size_t distance = control % 32 * 256 + in.number<std::uint8_t>() + 1;
        if (distance > at) fail(ErrorKind::damaged, "holds lzf data that does not decode");
        for (std::size_t i = at; i < at + length; ++i) out[i] = out[i - distance];
      }
      at += length;
    }
    return out.first(at);
  }
};

// A chunk is its decoded size, the block size, and then each block preceded by its stored size. A
// block that did not shrink is stored raw.
class Lz4 final : public Compressor {
 public:
  Lz4() : Compressor("hdf5_lz4") {}

  Bytes decode(Bytes stored, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    Cursor in(stored);
    const MutableBytes out = stated_output(in, capacity, use, workspace);
    const std::size_t block_size = in.number<std::uint32_t>();
    for (std::size_t at = 0; at < out.size(); at += block_size) {
      const MutableBytes block = out.subspan(at, std::min(block_size, out.size() - at));
      const Bytes packed = in.take(in.number<std::uint32_t>());
      if (packed.size() == block.size()) {
        std::ranges::copy(packed, block.begin());
      } else {
        decompress_lz4(packed, block);
      }
    }
    return out;
  }
};

// Transposes an 8 x 8 matrix of bits, whose rows are the bytes.
std::uint64_t transposed(std::uint64_t bits) {
  const auto exchange = [&](std::uint64_t mask, int distance) {
    const std::uint64_t differing = (bits ^ bits >> distance) & mask;
    bits ^= differing ^ differing << distance;
  };
  exchange(0x00AA00AA00AA00AA, 7);
  exchange(0x0000CCCC0000CCCC, 14);
  exchange(0x00000000F0F0F0F0, 28);
  return bits;
}

// A shuffled block has one row for each bit position of a value. The row holds that bit of all of
// the block's values.
void unshuffle_bits(const std::byte* in, MutableBytes out, std::size_t value_size) {
  const std::size_t row = out.size() / value_size / 8;
  for (std::size_t k = 0; k < value_size; ++k, in += 8 * row) {
    for (std::size_t group = 0; group < row; ++group) {
      std::uint64_t bits = 0;
      for (std::size_t bit = 0; bit < 8; ++bit) {
        bits |= std::to_integer<std::uint64_t>(in[bit * row + group]) << 8 * bit;
      }
      bits = transposed(bits);
      for (std::size_t i = 0; i < 8; ++i, bits >>= 8) {
        out[(8 * group + i) * value_size + k] = static_cast<std::byte>(bits);
      }
    }
  }
}

// A chunk is a sequence of blocks, each with a multiple of eight values, and then the remaining
// bytes unshuffled. Compressed blocks are framed as in Lz4.
class Bitshuffle final : public Compressor {
 public:
  Bitshuffle(std::size_t value_size, std::size_t block, BitshuffleCompressor compressor)
      : Compressor("hdf5_bitshuffle"),
        value_size_(value_size),
        block_(block),
        compressor_(compressor) {}

  CodecTraits traits(std::size_t size) const override {
    CodecTraits traits = Compressor::traits(size);
    traits.scan_memory += Buffer::footprint(std::min(size, block_bytes(block_))) + kZstdContext;
    return traits;
  }

  Bytes decode(Bytes stored, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    const bool framed = compressor_ != BitshuffleCompressor::none;
    if (!framed && stored.size() > capacity) fail_too_large(capacity);
    Cursor in(stored);
    MutableBytes out =
        framed ? stated_output(in, capacity, use, workspace) : workspace.buffer(use, stored.size());
    const std::size_t block_size =
        block_bytes(framed ? in.number<std::uint32_t>() / value_size_ : block_);
    const std::size_t group = 8 * value_size_;
    if (block_size % group != 0)
      fail(ErrorKind::damaged, "has bitshuffle blocks of {}", counted(block_size, "byte"));
    const std::size_t end = out.size() / group * group;
    for (std::size_t at = 0; at < end; at += block_size) {
      const std::size_t size = std::min(block_size, end - at);
      const Bytes rows =
          framed ? decompress(in.take(in.number<std::uint32_t>()), size, workspace) : in.take(size);
      unshuffle_bits(rows.data(), out.subspan(at, size), value_size_);
    }
    std::ranges::copy(in.take(out.size() - end), out.subspan(end).begin());
    return out;
  }

 private:
  static constexpr std::size_t kZstdContext = 192 * kKiB;  // An allowance for one ZSTD_DCtx.

  struct Zstd {
    std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context = {ZSTD_createDCtx(),
                                                                    ZSTD_freeDCtx};
  };

  // For zero values, this gives the filter's default: about 8 KiB, but at least 128 values.
  std::size_t block_bytes(std::size_t values) const {
    return value_size_ * (values > 0 ? values : std::max<std::size_t>(1024 / value_size_ * 8, 128));
  }

  Bytes decompress(Bytes in, std::size_t size, Workspace& workspace) const {
    const MutableBytes out = workspace.buffer(Workspace::Use::block, size);
    if (compressor_ == BitshuffleCompressor::lz4) {
      decompress_lz4(in, out);
      return out;
    }
    workspace.reserve(Workspace::Use::decompressor, kZstdContext);
    ZSTD_DCtx* const context = workspace.context<Zstd>().context.get();
    if (context == nullptr) throw std::bad_alloc();
    if (ZSTD_decompressDCtx(context, out.data(), size, in.data(), in.size()) != size) {
      fail(ErrorKind::damaged, "holds a zstd block that does not decode");
    }
    return out;
  }

  std::size_t value_size_;
  std::size_t block_;
  BitshuffleCompressor compressor_;
};

}  // namespace

CodecPointer lzf_filter() { return std::make_shared<Lzf>(); }
CodecPointer lz4_filter() { return std::make_shared<Lz4>(); }
CodecPointer bitshuffle_filter(std::size_t value_size, std::size_t block,
                               BitshuffleCompressor compressor) {
  return std::make_shared<Bitshuffle>(value_size, block, compressor);
}

}  // namespace headrace::hdf5
