#include <algorithm>

#include "codec/tiff/codecs.h"
#include "codec/tiff/page_layout.h"

namespace headrace::tiff {
namespace {

// Calls `use` with a zero of the unsigned type that has this size.
template <typename F>
void with_unsigned(std::size_t size, const F& use) {
  if (size == 1) return use(std::uint8_t{});
  if (size == 2) return use(std::uint16_t{});
  if (size == 4) return use(std::uint32_t{});
  use(std::uint64_t{});
}

// Undoes horizontal differencing, which stores each sample as its difference from the same sample
// of the previous pixel.
template <typename T>
void accumulate(MutableBytes row, std::size_t samples) {
  std::byte* const data = row.data();
  const std::size_t size = row.size();
  const std::size_t pixel = samples * sizeof(T);
  for (std::size_t start = 0; start < pixel; start += sizeof(T)) {
    T sum = 0;
    for (std::size_t at = start; at < size; at += pixel) {
      sum = static_cast<T>(sum + load<T>(data + at));
      store(data + at, sum);
    }
  }
}

// Undoes the byte shuffle of the floating-point predictor. The row holds the highest byte of every
// value, then the next byte, and so on.
template <typename T>
void join_bytes(const std::byte* in, MutableBytes out) {
  std::byte* const to = out.data();
  const std::size_t count = out.size() / sizeof(T);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t k = 0; k < sizeof(T); ++k) to[(i + 1) * sizeof(T) - 1 - k] = in[k * count + i];
  }
}

std::int64_t with_sign(std::uint64_t value, int bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

// Reads packed numbers of up to 32 bits. Those of whole bytes are in the file's byte order, and
// others start with their highest bit.
class Unpacker {
 public:
  Unpacker(const std::byte* in, int bits, bool big_endian)
      : in_(in), bits_(bits), low_first_(bits % 8 == 0 && !big_endian) {}

  std::uint64_t next() {
    if (low_first_) {
      std::uint64_t value = 0;
      for (int at = 0; at < bits_; at += 8) value |= static_cast<std::uint64_t>(*in_++) << at;
      return value;
    }
    for (; count_ < bits_; count_ += 8) held_ = held_ << 8 | static_cast<std::uint64_t>(*in_++);
    count_ -= bits_;
    return held_ >> count_ & ((std::uint64_t{1} << bits_) - 1);
  }

 private:
  const std::byte* in_;
  int bits_;
  bool low_first_;
  std::uint64_t held_ = 0;
  int count_ = 0;
};

template <typename T>
void unpack(const PageLayout& page, const std::byte* in, MutableBytes out, int bits) {
  Unpacker numbers(in, bits, page.coding.big_endian);
  const bool is_signed = page.pixels.format != SampleFormat::unsigned_integer;
  std::byte* const to = out.data();
  const std::size_t size = out.size();
  for (std::size_t at = 0; at < size; at += sizeof(T)) {
    const std::uint64_t value = numbers.next();
    store(to + at, is_signed ? static_cast<T>(with_sign(value, bits)) : static_cast<T>(value));
  }
}

// Converts a decompressed row to values in the machine's byte order. Predictor 3 needs a row of
// `scratch`.
void decode_row(const PageLayout& page, const std::byte* in, MutableBytes out,
                MutableBytes scratch) {
  const std::size_t size = page.type.size;
  const auto bits = static_cast<int>(page.pixels.bits);
  const auto samples = static_cast<std::size_t>(page.pixels.interleaved());
  if (page.pixels.format == SampleFormat::complex_integer) {
    if (size == 8) {
      unpack<float>(page, in, out, bits / 2);
    } else {
      unpack<double>(page, in, out, bits / 2);
    }
  } else if (std::cmp_not_equal(bits, 8 * size)) {
    with_unsigned(size, [&]<typename T>(T) { unpack<T>(page, in, out, bits); });
  } else if (page.coding.predictor == 3) {
    std::memcpy(scratch.data(), in, scratch.size());
    accumulate<std::uint8_t>(scratch, samples);
    with_unsigned(size, [&]<typename T>(T) { join_bytes<T>(scratch.data(), out); });
  } else {
    std::memcpy(out.data(), in, out.size());
    if (page.coding.big_endian) swap_bytes(out, page.type.swap_size());
    if (page.coding.predictor == 2) {
      with_unsigned(size, [&]<typename T>(T) { accumulate<T>(out, samples); });
    }
  }
}

// Reverses the bits within each byte.
void reverse_bits(Bytes in, MutableBytes out) {
  std::ranges::transform(in, out.begin(), [](std::byte byte) {
    byte = byte << 4 | byte >> 4;
    byte = (byte & std::byte{0x33}) << 2 | (byte >> 2 & std::byte{0x33});
    return (byte & std::byte{0x55}) << 1 | (byte >> 1 & std::byte{0x55});
  });
}

// Presents an input with the bits of each byte reversed.
class ReversedInput final : public Input {
 public:
  explicit ReversedInput(const Input& input) : input_(input) {}

  std::uint64_t size() const override { return input_.size(); }
  Bytes view(ByteRange range, Workspace& workspace) const override {
    const MutableBytes out = workspace.buffer(Workspace::Use::table, range.size);
    reverse_bits(input_.view(range, workspace), out);
    return out;
  }

 private:
  const Input& input_;
};

class RowCodec final : public ScanOnlyCodec {
 public:
  RowCodec(const PageLayout& page, CodecPointer inner, bool swapped)
      : page_(page),
        inner_(std::move(inner)),
        swapped_(swapped),
        row_(page.row()),
        stored_row_(page.stored_row()),
        batch_(std::max<std::size_t>(kSlice / row_, 1)) {}

  Role role() const override {
    return page_.coding.compression == Compression::none ? Role::internal : Role::compressor;
  }
  std::string label() const override {
    const int predictor = page_.coding.predictor;
    const std::string own(page_.coding.label);
    return predictor == 1 ? own : fmt::format("predictor{}+{}", predictor, own);
  }
  std::size_t max_encoded(std::size_t size) const override {
    return inner_->max_encoded(stored(size));
  }

  CodecTraits traits(std::size_t size) const override {
    CodecTraits traits = inner_->traits(stored(size));
    traits.grain = std::min(size, ceil_div(traits.grain, stored_row_) * row_);
    // The decompressor's slice holds at least a row.
    if (stored_row_ > kSlice) traits.scan_memory += Buffer::footprint(stored_row_);
    if (page_.coding.reversed_bits) traits.scan_memory *= 2;
    traits.scan_memory += Buffer::footprint(batch_ * row_ + scratch_size());
    traits.decode_cost += 1.0;
    return traits;
  }

  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const override {
    const MutableBytes buffer =
        workspace.buffer(Workspace::Use::block, batch_ * row_ + scratch_size());
    const auto convert = [&](const Piece& piece) {
      const std::size_t first = piece.offset / stored_row_;
      const std::size_t end =
          std::min(first + piece.size / stored_row_, ceil_div(wanted.end, row_));
      for (std::size_t row = first; row < end; row += batch_) {
        row = wanted.next(row * row_) / row_;
        if (row >= end) return;
        const std::size_t count = std::min(batch_, end - row);
        for (std::size_t k = 0; k < count; ++k) {
          decode_row(page_, piece.planes[0] + (row + k - first) * stored_row_,
                     buffer.subspan(k * row_, row_), buffer.last(scratch_size()));
        }
        if (swapped_) swap_bytes(buffer.first(count * row_), page_.type.swap_size());
        visit({.offset = row * row_, .size = count * row_, .planes = {buffer.data()}});
      }
    };
    const ReversedInput reversed(input);
    with_rows(wanted, [&](const WantedRanges& rows) {
      inner_->scan(page_.coding.reversed_bits ? reversed : input, rows, convert, workspace);
    });
  }

  void ranges(const Input& input, const WantedRanges& wanted, RangeVisitor visit,
              Workspace& workspace) const override {
    with_rows(wanted,
              [&](const WantedRanges& rows) { inner_->ranges(input, rows, visit, workspace); });
  }

 private:
  std::size_t stored(std::size_t size) const { return size / row_ * stored_row_; }
  std::size_t scratch_size() const { return page_.coding.predictor == 3 ? row_ : 0; }

  // Translates `wanted` to the decompressor's bytes. Each row is declared as one value, so that the
  // decompressor never splits it.
  void with_rows(const WantedRanges& wanted, FunctionRef<void(const WantedRanges&)> use) const {
    const std::size_t end = ceil_div(wanted.end, row_) * stored_row_;
    const auto next = [&](std::size_t offset) {
      const std::size_t first = wanted.next(ceil_div(offset, stored_row_) * row_);
      return first < wanted.end ? stored(first) : end;
    };
    use({.size = stored(wanted.size), .value_size = stored_row_, .end = end, .next = next});
  }

  PageLayout page_;
  CodecPointer inner_;
  bool swapped_;
  std::size_t row_;
  std::size_t stored_row_;
  std::size_t batch_;  // How many rows are converted at a time.
};

}  // namespace

CodecPointer row_codec(const PageLayout& page, CodecPointer decompressor, bool swapped) {
  return std::make_shared<RowCodec>(page, std::move(decompressor), swapped);
}

void swap_bytes(MutableBytes bytes, std::size_t size) {
  std::byte* const data = bytes.data();
  with_unsigned(size, [data, end = bytes.size()]<typename T>(T) {
    for (std::size_t at = 0; at < end; at += sizeof(T))
      store(data + at, load_big_endian<T>(data + at));
  });
}

}  // namespace headrace::tiff
