#include "stream/borrowed_frames.h"

#include <algorithm>

#include "format/n5/block.h"
#include "plan/job.h"

namespace headrace::streaming {
namespace {

// Below this size, the system call for a piece costs more than a copy into a larger one.
constexpr std::size_t kMinPieceInPlace = 64 * kKiB;
// Fits in the second-level cache of a core, beside the rows that it is made from.
constexpr std::size_t kConvertedPieceSize = 512 * kKiB;

// Whether `strides` are those of a chunk in C order, on the axes from `first_axis` on.
bool is_dense_from(int first_axis, const Dims& strides, const Dims& chunk, std::int64_t unit) {
  const Dims dense = c_strides(chunk, unit);
  for (int axis = first_axis; axis < chunk.rank(); ++axis) {
    if (chunk[axis] > 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

Dims moved_by(const Dims& position, const Dims& shift) {
  return each_axis(position.rank(), [&](int axis) { return position[axis] + shift[axis]; });
}

}  // namespace

Values FrameRun::values_at(const Dims& position) const {
  Values result = values;
  result.offset += dot(position, values.strides);
  return result;
}

std::size_t BorrowedFrames::memory(const FrameLayout& layout) {
  // A vector may have twice the capacity that it uses.
  return 2 * sizeof(FrameRun) * std::min<std::size_t>(layout.layers.frames(), kMaxRuns);
}

bool BorrowedFrames::try_add(const FrameRun& run) {
  if (runs_.size() == kMaxRuns) return false;
  runs_.push_back(run);
  return true;
}

const FrameRun* BorrowedFrames::find(std::int64_t frame) const {
  const auto run = std::ranges::upper_bound(runs_, frame, {}, &FrameRun::end);
  return run != runs_.end() && run->first <= frame ? &*run : nullptr;
}

void BorrowedFrames::for_each_part(const Box& box,
                                   FunctionRef<void(const Box&, const Values&)> visit) const {
  const std::int64_t last = layout_.frame_at(moved_by(box.hi, Dims(box.rank(), -1)));
  for (auto run = std::ranges::upper_bound(runs_, layout_.frame_at(box.lo), {}, &FrameRun::end);
       run != runs_.end() && run->first <= last; ++run) {
    layout_.for_each_box(run->first, run->end, [&](Box part) {
      part.clip(box);
      if (!part.empty()) visit(part, run->values_at(part.lo));
    });
  }
}

bool BorrowedChunkPieces::suits(const FrameLayout& layout) {
  const Chain& codecs = layout.metadata.codecs;
  // Smaller chunks share their writes.
  return codecs.codecs().empty() && codecs.size() >= kWriteBatch &&
         is_dense_from(0, layout.grid().strides, layout.grid().chunks, 1);
}

BorrowedChunkPieces::BorrowedChunkPieces(const BorrowedFrames& frames, const Box& chunk,
                                         Workspace& workspace)
    : frames_(frames),
      layout_(frames.layout()),
      chunk_(chunk),
      workspace_(workspace),
      values_(chunk.volume()) {}

Bytes BorrowedChunkPieces::in_place_from(std::int64_t position) const {
  const Metadata& metadata = layout_.metadata;
  const Dims& shape = layout_.grid().chunks;
  const auto value_size = static_cast<std::int64_t>(metadata.type.size);
  const std::int64_t values_per_frame = c_strides(shape)[layout_.leading_axes - 1];
  Bytes bytes;
  while (position < values_) {
    const Dims corner = moved_by(unravel(position, shape), chunk_.lo);
    const Values values = frames_.find(layout_.frame_at(corner))->values_at(corner);
    const std::byte* const start = values.planes[0] + values.offset;
    if ((values.swapped != metadata.swapped && metadata.type.swap_size() > 1) ||
        !is_dense_from(layout_.leading_axes, values.strides, shape, value_size) ||
        (!bytes.empty() && start != bytes.data() + bytes.size())) {
      break;
    }
    const std::int64_t count = values_per_frame - position % values_per_frame;
    bytes = {bytes.empty() ? start : bytes.data(), bytes.size() + count * value_size};
    position += count;
  }
  return bytes.size() >= kMinPieceInPlace ? bytes : Bytes();
}

Bytes BorrowedChunkPieces::convert_from(std::int64_t position) {
  const DataType& type = layout_.metadata.type;
  const Dims& shape = layout_.grid().chunks;
  // Pieces that end on a round offset of the file let the page cache use large pages.
  const std::size_t offset = header_size(layout_.metadata) + position * type.size;
  const std::size_t size = kConvertedPieceSize - offset % kConvertedPieceSize;
  const auto count = std::min<std::int64_t>(values_ - position, ceil_div(size, type.size));
  const MutableBytes piece =
      workspace_.buffer(Workspace::Use::encoded, layout_.metadata.codecs.size())
          .first(count * type.size);
  MutableValues to = packed_view(piece.data(), shape, type);
  to.swapped = layout_.metadata.swapped;
  const std::int64_t origin =
      -position * static_cast<std::int64_t>(type.size) - dot(chunk_.lo, to.strides);
  DenseBlock(shape, c_strides(shape)).for_each_box(position, position + count, [&](const Box& box) {
    frames_.for_each_part({moved_by(box.lo, chunk_.lo), moved_by(box.hi, chunk_.lo)},
                          [&](const Box& part, const Values& from) {
                            to.offset = origin + dot(part.lo, to.strides);
                            copy_values(to, from, part.shape(), type);
                          });
  });
  return piece;
}

bool BorrowedChunkPieces::is_fill() {
  const Metadata& metadata = layout_.metadata;
  const DataType& type = metadata.type;
  const Dims one(chunk_.rank(), 1);
  std::vector<std::byte> first(type.size);
  MutableValues to = packed_view(first.data(), one, type);
  copy_values(to, frames_.find(layout_.frame_at(chunk_.lo))->values_at(chunk_.lo), one, type);
  if (!repeats(first, metadata.fill.value())) return false;
  to.swapped = metadata.swapped;
  copy_values(to, repeated(metadata.fill.value().data(), one.rank()), one, type);
  bool all_fill = true;
  while (all_fill && position_ < values_) all_fill = repeats(next(), first);
  position_ = 0;
  return all_fill;
}

Bytes BorrowedChunkPieces::next() {
  Bytes piece = in_place_from(position_);
  if (piece.empty()) piece = convert_from(position_);
  position_ += static_cast<std::int64_t>(piece.size() / layout_.metadata.type.size);
  return piece;
}

}  // namespace headrace::streaming
