#include "format/tiff/row_codec.h"

#include <algorithm>

#include "format/tiff/decoder.h"
#include "format/tiff/samples.h"

namespace headrace::tiff {
namespace {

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

class RowCodec final : public Decoder {
 public:
  RowCodec(const Page& page, CodecPointer inner, bool swapped)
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
    const MutableBytes room =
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
                     room.subspan(k * row_, row_), room.last(scratch_size()));
        }
        if (swapped_) swap_bytes(room.first(count * row_), page_.type.swap_size());
        visit({.offset = row * row_, .size = count * row_, .planes = {room.data()}});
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

  Page page_;
  CodecPointer inner_;
  bool swapped_;
  std::size_t row_;
  std::size_t stored_row_;
  std::size_t batch_;  // How many rows are converted at a time.
};

}  // namespace

CodecPointer row_codec(const Page& page, CodecPointer decompressor, bool swapped) {
  return std::make_shared<RowCodec>(page, std::move(decompressor), swapped);
}

}  // namespace headrace::tiff
