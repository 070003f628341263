#include "format/shard_codec.h"

#include <algorithm>

#include "base/dense_block.h"
#include "base/fail.h"
#include "codec/codec.h"
#include "format/shard_index.h"
#include "kernel/values.h"

namespace headrace {
namespace {

using Use = Workspace::Use;

// An arena for the strings of decoded inner chunks, whose own characters are overwritten when the
// next inner chunk is decoded.
class DecodedStrings {
 public:
  // The unit of allocation: larger blocks mean fewer allocations, but more unused memory.
  static constexpr std::size_t kBlockSize = 64 * kKiB;

  // Copies the characters of the std::string_view at `view`, and points it at the copy.
  void keep(std::byte* view, MemoryReservation& reservation) {
    const Bytes text = as_bytes(load<std::string_view>(view));
    if (text.size() > unused_.size()) {
      unused_ =
          blocks_.emplace_back(Buffer::footprint(std::max(text.size(), kBlockSize)), reservation)
              .bytes();
    }
    std::ranges::copy(text, unused_.begin());
    store(view, as_text(unused_.first(text.size())));
    unused_ = unused_.subspan(text.size());
  }
  void clear() {
    blocks_.clear();
    unused_ = {};
  }

 private:
  std::vector<Buffer> blocks_;
  MutableBytes unused_;
};

class ShardCodec final : public Codec {
 public:
  explicit ShardCodec(InnerShard shard) : shard_(std::move(shard)) {
    if (grid_.rank() == 0) shard_.grid.insert_axis(0);
    strides_ = c_strides(grid_.shape, static_cast<std::int64_t>(size_));
    band_ = grid_.shape;
    for (int axis = 0; axis < grid_.rank(); ++axis) {
      band_[axis] = grid_.chunks[axis];
      if (band_[axis] > 1) break;
    }
  }

  const Chain& codecs() const { return shard_.codecs; }

  Role role() const override { return shard_.type.variable() ? Role::serialiser : Role::internal; }
  std::string name() const override { return kShardCodec; }
  std::string label() const override { return "shard(" + codecs().label() + ")"; }
  std::string configuration(Dialect /*dialect*/) const override { return shard_.configuration; }

  CodecTraits traits(std::size_t size) const override {
    const CodecTraits& inner = codecs().traits();
    return {
        .grain = size,
        .scan_memory = inner.scan_memory + Buffer::footprint(band_size()) +
                       2 * Buffer::footprint(index_size()) +
                       (shard_.type.variable() ? size + DecodedStrings::kBlockSize : 0),
        .encode_memory = inner.encode_memory + Buffer::footprint(codecs().size()) + index_size(),
        .decode_cost = inner.decode_cost + 0.2,
        .encode_cost = inner.encode_cost + 0.2};
  }
  std::size_t max_encoded(std::size_t /*size*/) const override {
    return grid_.slots() * codecs().max_encoded() + index_size();
  }
  std::size_t max_encoded_for(Bytes in) const override {
    // The characters take about as much space in many chunks as they would in one.
    return max_encoded(in.size()) + (shard_.type.variable() ? codecs().max_encoded_for(in) : 0);
  }

  std::size_t encode(Bytes in, bool /*split*/, MutableBytes out,
                     Workspace& workspace) const override {
    workspace.reserve(Use::table, index_size());
    ShardIndex index(shard_.format, grid_.slots());
    const MutableBytes values = workspace.buffer(Use::block, codecs().size());
    std::vector<std::byte> fill(size_);
    if (shard_.fill) {
      copy_values({.planes = {fill.data()}, .swapped = shard_.swapped, .strides = Dims(1, 0)},
                  repeated(shard_.fill->value().data(), 1), Dims(1, 1), shard_.type);
    }
    std::size_t end = shard_.format.index_at_start ? index_size() : 0;
    for_each_cell(Box::of(grid_.shape), grid_.chunks, [&](const Box& box, const Dims& chunk) {
      workspace.call().check();
      copy_values(
          {.planes = {values.data()}, .swapped = shard_.swapped, .strides = chunk_strides(size_)},
          {.planes = {in.data()}, .offset = dot(box.lo, strides_), .strides = strides_},
          grid_.chunks, shard_.type);
      if (shard_.fill && is_all(values, fill)) return;
      const MutableBytes free_space =
          out.subspan(end, out.size() - end - (shard_.format.index_at_start ? 0 : index_size()));
      if (free_space.size() < codecs().max_encoded_for(values)) {
        fail(ErrorKind::unsupported, "its strings are too long for an inner shard");
      }
      const std::size_t used =
          codecs().encode(values, /*split=*/false, free_space, workspace.inner());
      index.set(grid_.slot_of(chunk), {end, used});
      end += used;
    });
    std::ranges::copy(index.seal(), &out[shard_.format.index_at_start ? 0 : end]);
    return shard_.format.index_at_start ? end : end + index_size();
  }

  Bytes decode(Bytes in, std::size_t /*capacity*/, Use use, Workspace& workspace) const override {
    const MemoryInput input(in);
    const ShardIndex index = load_index(input, workspace);
    const MutableBytes out = workspace.buffer(use, grid_.shape.product() * size_);
    workspace.context<DecodedStrings>().clear();
    for_each_cell(Box::of(grid_.shape), grid_.chunks, [&](const Box& box, const Dims& chunk) {
      decode_chunk(input, index, chunk, &out[dot(box.lo, strides_)], workspace);
    });
    return out;
  }

  // Yields one piece for each band, and decodes only the chunks that hold a wanted value.
  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const override {
    const ShardIndex index = load_index(input, workspace);
    const MutableBytes out = workspace.buffer(Use::piece, band_size());
    for_each_cell(Box::of(grid_.shape), band_, [&](const Box& band, const Dims& /*position*/) {
      const auto start = static_cast<std::size_t>(dot(band.lo, strides_));
      if (wanted.next(start) >= std::min(wanted.end, start + out.size())) return;
      workspace.context<DecodedStrings>().clear();
      for_each_cell(band, grid_.chunks, [&](const Box& box, const Dims& chunk) {
        if (!is_wanted(box, wanted)) return;
        decode_chunk(input, index, chunk, &out[dot(box.lo, strides_) - start], workspace);
      });
      visit({.offset = start, .size = out.size(), .planes = {out.data()}});
    });
  }

 private:
  std::size_t index_size() const { return ShardIndex::stored_size(shard_.format, grid_.slots()); }
  std::size_t band_size() const { return band_.product() * size_; }
  Dims chunk_strides(std::size_t unit) const {
    return each_axis(grid_.rank(), [&](int axis) {
      return grid_.strides[axis] * static_cast<std::int64_t>(unit);
    });
  }

  static void for_each_cell(const Box& box, const Dims& size,
                            FunctionRef<void(const Box&, const Dims&)> visit) {
    Window::at(Dims(box.rank(), 0)).for_each_cell(box, size, visit);
  }

  bool is_all(Bytes values, Bytes value) const {
    if (!shard_.type.variable()) return repeats(values, value);
    for (std::size_t at = 0; at < values.size(); at += size_) {
      if (load<std::string_view>(&values[at]) != load<std::string_view>(value.data())) return false;
    }
    return true;
  }

  // Whether the box holds a wanted value. It skips alternately to the next value in the box and to
  // the next wanted value, until they meet.
  bool is_wanted(const Box& box, const WantedRanges& wanted) const {
    const DenseBlock block(grid_.shape, c_strides(grid_.shape));
    const Dims step(grid_.rank(), 1);
    for (std::size_t at = 0; at < wanted.end;) {
      const std::size_t within =
          block.next_within(box, step, static_cast<std::int64_t>(at / size_)) * size_;
      if (within >= wanted.end) return false;
      at = wanted.next(within);
      if (at < within + size_) return true;
    }
    return false;
  }

  ShardIndex load_index(const Input& input, Workspace& workspace) const {
    workspace.reserve(Use::table, index_size());
    ShardIndex index(shard_.format, grid_.slots());
    if (input.size() >= index_size()) {
      const std::uint64_t offset = shard_.format.index_at_start ? 0 : input.size() - index_size();
      std::ranges::copy(input.view({offset, index_size()}, workspace), index.bytes().begin());
    }
    index.check(input.size());
    return index;
  }

  // Decodes an inner chunk into the shard's values. `corner` is where its first value belongs.
  void decode_chunk(const Input& input, const ShardIndex& index, const Dims& chunk,
                    std::byte* corner, Workspace& workspace) const {
    workspace.call().check();
    const auto range = index.find(grid_.slot_of(chunk));
    if (!range) {
      if (!shard_.fill) {
        fail(ErrorKind::damaged,
             "lacks an inner chunk, for which the fill_value cannot stand after the filters have "
             "made the values {}",
             shard_.type.name());
      }
      return copy_values({.planes = {corner}, .strides = strides_},
                         repeated(shard_.fill->value().data(), grid_.rank()), grid_.chunks,
                         shard_.type);
    }
    const DenseBlock block(grid_.chunks, grid_.strides);
    const auto put = [&](const Piece& piece) {
      const auto first = static_cast<std::int64_t>(piece.offset / size_);
      const auto count = static_cast<std::int64_t>(piece.size / size_);
      const std::size_t unit = piece.split ? 1 : size_;
      block.for_each_box(first, first + count, [&](const Box& box) {
        const MutableValues to = {
            .planes = {corner}, .offset = dot(box.lo, strides_), .strides = strides_};
        copy_values(
            to,
            {.planes = piece.planes,
             .split = piece.split,
             .swapped = shard_.swapped,
             .offset = (dot(box.lo, grid_.strides) - first) * static_cast<std::int64_t>(unit),
             .strides = chunk_strides(unit)},
            box.shape(), shard_.type);
        if (!shard_.type.variable()) return;
        auto& kept = workspace.context<DecodedStrings>();
        for_each_value(to, box.shape(),
                       [&](std::byte* view) { kept.keep(view, workspace.reservation()); });
      });
    };
    const auto all = [](std::size_t offset) { return offset; };
    const std::size_t size = codecs().size();
    codecs().scan(
        InputPart(input, *range),
        {.size = size, .value_size = size_, .end = size, .next = all, .accepts_planes = true}, put,
        workspace.inner());
  }

  InnerShard shard_;
  const Grid& grid_ = shard_.grid;
  const std::size_t size_ = shard_.type.size;
  Dims strides_;  // In bytes.
  Dims band_;     // The smallest box of whole chunks that is one run of the shard's values.
};

}  // namespace

CodecPointer shard_codec(InnerShard shard) {
  return std::make_shared<ShardCodec>(std::move(shard));
}

const Chain* codecs_within(const Codec& codec) {
  const auto* shard = dynamic_cast<const ShardCodec*>(&codec);
  return shard == nullptr ? nullptr : &shard->codecs();
}

}  // namespace headrace
