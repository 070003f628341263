#include "codec/tiff/composite_chunk.h"

#include <algorithm>
#include <exception>

#include "codec/codec.h"
#include "codec/tiff/codecs.h"

namespace headrace::tiff {
namespace {

using Part = CompositeChunk::Part;

// The size of the pieces that stand for an absent segment. It is a multiple of every value size.
constexpr std::int64_t kFillSize = 16 * kKiB;

// The intersection of a segment and the chunk.
class Overlap {
 public:
  Overlap(const CompositeChunk& composite, const Part& part)
      : composite_(composite),
        part_(part),
        pixel_(static_cast<std::int64_t>(composite.pixel_size)) {
    for (int axis = 0; axis < 3; ++axis) {
      lo_[axis] = std::max<std::int64_t>(-part.corner[axis], 0);
      hi_[axis] = std::min(part.extents[axis], composite.extents[axis] - part.corner[axis]);
    }
  }

  std::int64_t row_size() const { return part_.extents[2] * pixel_; }
  // The range of the segment's decoded bytes that holds the intersection.
  std::int64_t start() const { return (lo_[0] * part_.extents[1] + lo_[1]) * row_size(); }
  std::int64_t end() const { return ((hi_[0] - 1) * part_.extents[1] + hi_[1]) * row_size(); }

  bool is_wanted(const WantedRanges& wanted) const {
    const std::size_t first = wanted.next(in_chunk(lo_[0], lo_[1]) + lo_[2] * pixel_);
    return first < wanted.end &&
           std::cmp_less(first, in_chunk(hi_[0] - 1, hi_[1] - 1) + hi_[2] * pixel_);
  }

  // Calls visit(offset in the segment, offset in the chunk, size) for each run of the segment's
  // bytes [from, to) that lies in the chunk.
  template <typename F>
  void for_each_run(std::int64_t from, std::int64_t to, const F& visit) const {
    from = std::max(from, start());
    to = std::min(to, end());
    if (from >= to) return;
    if (part_.extents[0] == 1 && part_.corner[2] == 0 &&
        part_.extents[2] == composite_.extents[2]) {
      return visit(from, in_chunk(0, 0) + from, to - from);
    }
    for (std::int64_t row = from / row_size(); row * row_size() < to; ++row) {
      const std::int64_t y = row % part_.extents[1];
      const std::int64_t base = row * row_size();
      const std::int64_t left = std::max(from - base, lo_[2] * pixel_);
      const std::int64_t right = std::min(to - base, hi_[2] * pixel_);
      if (y < lo_[1] || y >= hi_[1] || left >= right) continue;
      visit(base + left, in_chunk(row / part_.extents[1], y) + left, right - left);
    }
  }

 private:
  // The offset in the chunk at which a row of the segment starts, even if that is outside the
  // chunk.
  std::int64_t in_chunk(std::int64_t z, std::int64_t y) const {
    const Extents& corner = part_.corner;
    const std::int64_t row = (corner[0] + z) * composite_.extents[1] + corner[1] + y;
    return (row * composite_.extents[2] + corner[2]) * pixel_;
  }

  const CompositeChunk& composite_;
  const Part& part_;
  std::int64_t pixel_;
  Extents lo_ = {};  // In the segment's pixels.
  Extents hi_ = {};
};

class CompositeChunkCodec final : public ScanOnlyCodec {
 public:
  explicit CompositeChunkCodec(CompositeChunk composite) : composite_(std::move(composite)) {}

  Role role() const override { return Role::internal; }
  std::string label() const override { return composite_.codec->label(); }
  std::size_t max_encoded(std::size_t size) const override {
    return ceil_div(size, composite_.segment_size) *
           composite_.codec->max_encoded(composite_.segment_size);
  }

  CodecTraits traits(std::size_t size) const override {
    CodecTraits traits = composite_.codec->traits(composite_.segment_size);
    traits.can_decode_part = size > composite_.segment_size;
    traits.grain = std::min(size, composite_.segment_size);
    traits.scan_memory += kFillSize;
    return traits;
  }

  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const override {
    for (const Part& part : composite_.parts) {
      const Overlap overlap(composite_, part);
      if (!overlap.is_wanted(wanted)) continue;
      if (part.range.size == 0) {
        scan_fill(overlap, visit, workspace);
      } else {
        scan_part(InputPart(input, part.range), part, overlap, visit, workspace);
      }
    }
  }

  void ranges(const Input& /*input*/, const WantedRanges& wanted, RangeVisitor visit,
              Workspace& /*workspace*/) const override {
    for (const Part& part : composite_.parts) {
      if (part.range.size > 0 && Overlap(composite_, part).is_wanted(wanted)) visit(part.range);
    }
  }

 private:
  void scan_fill(const Overlap& overlap, PieceVisitor visit, Workspace& workspace) const {
    const MutableBytes values = workspace.buffer(Workspace::Use::block, kFillSize);
    for (std::size_t at = 0; at < values.size(); at += composite_.fill.size()) {
      std::memcpy(&values[at], composite_.fill.data(), composite_.fill.size());
    }
    overlap.for_each_run(0, INT64_MAX, [&](std::int64_t, std::int64_t to, std::int64_t size) {
      for (std::int64_t done = 0; done < size; done += kFillSize) {
        workspace.call().check();
        visit({.offset = static_cast<std::size_t>(to + done),
               .size = static_cast<std::size_t>(std::min(kFillSize, size - done)),
               .planes = {values.data()}});
      }
    });
  }

  void scan_part(const Input& input, const Part& part, const Overlap& overlap, PieceVisitor visit,
                 Workspace& workspace) const {
    std::int64_t done = 0;
    const auto place = [&](const Piece& piece) {
      const auto start = static_cast<std::int64_t>(piece.offset);
      const std::int64_t end = start + static_cast<std::int64_t>(piece.size);
      overlap.for_each_run(std::max(start, done), end,
                           [&](std::int64_t from, std::int64_t to, std::int64_t size) {
                             visit({.offset = static_cast<std::size_t>(to),
                                    .size = static_cast<std::size_t>(size),
                                    .planes = {piece.planes[0] + (from - start)}});
                           });
      done = std::max(done, end);
    };
    const auto next = [&](std::size_t offset) {
      return std::max(offset, static_cast<std::size_t>(overlap.start()));
    };
    const auto scan_rows = [&](std::int64_t rows) {
      const WantedRanges wanted = {.size = static_cast<std::size_t>(rows * overlap.row_size()),
                                   .value_size = composite_.fill.size(),
                                   .end = static_cast<std::size_t>(overlap.end()),
                                   .next = next};
      composite_.codec->scan(input, wanted, place, workspace);
    };
    const std::int64_t rows = part.extents[0] * part.extents[1];
    std::exception_ptr unpadded;
    try {
      return scan_rows(rows);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::damaged || rows >= composite_.padded_rows) throw;
      unpadded = std::current_exception();
    }
    try {
      scan_rows(composite_.padded_rows);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::damaged) throw;
      std::rethrow_exception(unpadded);
    }
  }

  CompositeChunk composite_;
};

}  // namespace

CodecPointer composite_chunk_codec(CompositeChunk composite) {
  return std::make_shared<CompositeChunkCodec>(std::move(composite));
}

}  // namespace headrace::tiff
