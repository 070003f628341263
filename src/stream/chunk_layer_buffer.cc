#include "stream/chunk_layer_buffer.h"

#include "format/n5/block.h"
#include "stream/stored_frame_reader.h"

namespace headrace::streaming {
namespace {

// A larger layer would leave the CPU's caches before it is encoded, so it is filled with stores
// that bypass them.
constexpr std::size_t kMaxCachedLayerSize = 16 * kMiB;

Dims piece_shape_of(const FrameLayout& layout) {
  const Grid& grid = layout.grid();
  return each_axis(grid.rank(), [&](int axis) {
    return axis < layout.leading_axes ? 1 : std::min(grid.chunks[axis], grid.shape[axis]);
  });
}

// Given `values` that start at the corner of `whole`, returns those that start at the corner of
// `part`.
Values starting_at(Values values, const Box& whole, const Box& part) {
  values.offset += dot(part.lo, values.strides) - dot(whole.lo, values.strides);
  return values;
}

}  // namespace

TileBuffer::ChunkLayout ChunkLayerBuffer::chunk_layout(const FrameLayout& layout, bool direct) {
  const Metadata& metadata = layout.metadata;
  TileBuffer::ChunkLayout chunk_layout = {.split = metadata.codecs.takes_planes(metadata.type.size),
                                          .swapped = metadata.swapped,
                                          .source_fill = metadata.fill.value()};
  if (direct && metadata.codecs.codecs().empty()) chunk_layout.page_offset = header_size(metadata);
  return chunk_layout;
}

std::size_t ChunkLayerBuffer::piece_size(const FrameLayout& layout) {
  return piece_shape_of(layout).product() * layout.metadata.type.size;
}

ChunkLayerBuffer::ChunkLayerBuffer(const FrameLayout& layout, bool direct,
                                   const std::optional<std::string>& scratch,
                                   MemoryReservation& reservation)
    : layout_(layout),
      chunk_layout_(chunk_layout(layout, direct)),
      piece_shape_(piece_shape_of(layout)),
      direct_(direct),
      borrowed_(layout) {
  if (scratch) {
    scratch_file_ = os::File::temporary(*scratch);
    spill_buffer_ = Buffer(piece_size(layout), reservation);
  } else {
    TileBuffer::ChunkLayout whole = chunk_layout_;
    whole.past_cache = layout.layers.frames() * layout.frame_size > kMaxCachedLayerSize;
    tile_buffer_.emplace(layout.region, whole, layout.layers.blocks(), reservation);
  }
}

void ChunkLayerBuffer::touch() {
  if (tile_buffer_) tile_buffer_->touch();
}

void ChunkLayerBuffer::begin(std::int64_t layer) {
  layer_ = layer;
  has_copies_ = false;
  if (tile_buffer_) tile_buffer_->begin(layout_.layers.box(layer));
}

std::uint64_t ChunkLayerBuffer::scratch_offset(const Box& piece) const {
  std::int64_t number = layout_.frame_at(piece.lo) - layout_.layers.first_frame(layer_);
  for (int axis = layout_.leading_axes; axis < piece.rank(); ++axis) {
    number = number * ceil_div(layout_.grid().shape[axis], piece_shape_[axis]) +
             piece.lo[axis] / piece_shape_[axis];
  }
  return number * spill_buffer_.size();
}

void ChunkLayerBuffer::add(const FrameRun& run) {
  if (!run.owner || !borrowed_.try_add(run)) copy_run(run);
}

void ChunkLayerBuffer::copy_run(const FrameRun& run) {
  layout_.for_each_box(run.first, run.end,
                       [&](const Box& box) { put(box, run.values_at(box.lo)); });
}

void ChunkLayerBuffer::copy_borrowed() {
  for (const FrameRun& run : borrowed_.runs()) copy_run(run);
  borrowed_.release();
}

void ChunkLayerBuffer::put(const Box& box, const Values& values) {
  has_copies_ = true;
  if (tile_buffer_) return tile_buffer_->put(box, values);
  const DataType& type = layout_.metadata.type;
  layout_.region.window.for_each_cell(
      box, piece_shape_, [&](const Box& piece, const Dims& /*position*/) {
        copy_values(packed_view(spill_buffer_.data(), piece.shape(), type),
                    starting_at(values, box, piece), piece.shape(), type);
        scratch_file_->write(scratch_offset(piece),
                             spill_buffer_.bytes().first(piece.volume() * type.size));
      });
}

void ChunkLayerBuffer::for_each_frame_box(const Box& part, std::int64_t first, std::int64_t last,
                                          FunctionRef<void(const Box&)> visit) const {
  layout_.for_each_box(first, last, [&](Box box) {
    box.clip(part);
    if (!box.empty()) visit(box);
  });
}

void ChunkLayerBuffer::load_stored_frames(std::int64_t end, Workspace& workspace) {
  const DataType& type = layout_.metadata.type;
  const Buffer decoded(layout_.metadata.codecs.size(), workspace.reservation());
  StoredFrameReader stored(layout_, workspace);
  const auto load_chunk = [&](const Box& part, const Dims& /*chunk*/) {
    if (layout_.frame_at(part.lo) >= end) return;
    stored.read(part, decoded.data());
    const auto values = packed_view<const std::byte>(decoded.data(), part.shape(), type);
    for_each_frame_box(part, layout_.layers.first_frame(layer_), end,
                       [&](const Box& box) { put(box, starting_at(values, part, box)); });
  };
  layout_.region.window.for_each_cell(layout_.layers.box(layer_), layout_.grid().chunks,
                                      load_chunk);
}

std::optional<BorrowedChunkPieces> ChunkLayerBuffer::pieces_of(const Box& part,
                                                               Workspace& workspace) const {
  if (!has_only_borrowed() || part.shape() != layout_.grid().chunks ||
      !BorrowedChunkPieces::suits(layout_)) {
    return std::nullopt;
  }
  const BorrowedChunkPieces pieces(borrowed_, part, workspace);
  // Direct I/O needs a whole chunk that is aligned.
  return !direct_ || pieces.starts_in_place() ? std::optional(pieces) : std::nullopt;
}

void ChunkLayerBuffer::read_scratch(const Box& part, std::int64_t end, TileBuffer& tile_buffer,
                                    Workspace& workspace) const {
  const DataType& type = layout_.metadata.type;
  const auto read_back = [&](const Box& piece, const Dims& /*position*/) {
    const std::int64_t frame = layout_.frame_at(piece.lo);
    if (frame >= end || borrowed_.find(frame) != nullptr) return;
    const MutableBytes bytes = workspace.buffer(Workspace::Use::input, spill_buffer_.size())
                                   .first(piece.volume() * type.size);
    if (scratch_file_->read(scratch_offset(piece), bytes) != bytes.size())
      fail(ErrorKind::io, "{}: a temporary file was cut short", scratch_file_->path());
    workspace.call().counters().bytes_spilled += bytes.size();
    tile_buffer.put(piece, packed_view<const std::byte>(bytes.data(), piece.shape(), type));
  };
  layout_.region.window.for_each_cell(part, piece_shape_, read_back);
}

TileBuffer& ChunkLayerBuffer::gather(const Box& part, std::int64_t end,
                                     WorkerBuffers& worker_buffers) {
  Workspace& workspace = worker_buffers.workspace;
  std::optional<TileBuffer>& own = worker_buffers.gather_buffer;
  // The worker's buffer is still in the CPU's cache when it is encoded.
  const bool in_own = !tile_buffer_ || (has_only_borrowed() && worker_buffers.gather_lease);
  if (in_own && !own) own.emplace(layout_.region, chunk_layout_, 1, workspace.reservation());
  TileBuffer& tile_buffer = in_own ? *own : *tile_buffer_;
  if (in_own) tile_buffer.begin(part);
  if (scratch_file_) read_scratch(part, end, tile_buffer, workspace);
  borrowed_.for_each_part(
      part, [&](const Box& box, const Values& values) { tile_buffer.put(box, values); });
  for_each_frame_box(part, end, layout_.layers.first_frame(layer_ + 1), [&](const Box& missing) {
    tile_buffer.put(missing, repeated(chunk_layout_.source_fill.data(), part.rank()));
  });
  return tile_buffer;
}

}  // namespace headrace::streaming
