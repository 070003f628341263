#include "stream/layer_buffer.h"

#include "format/n5/block.h"
#include "stream/frame_reader.h"

namespace headrace::streaming {
namespace {

constexpr std::size_t kLargestCachedLayer = 16 * kMiB;

Dims tile_of(const FrameLayout& frame_layout) {
  const Grid& grid = frame_layout.grid();
  return each_axis(grid.rank(), [&](int axis) {
    return axis < frame_layout.leading ? 1 : std::min(grid.chunks[axis], grid.shape[axis]);
  });
}

// `values` start at the corner of `whole`.
Values starting_at(Values values, const Box& whole, const Box& part) {
  values.offset += dot(part.lo, values.strides) - dot(whole.lo, values.strides);
  return values;
}

}  // namespace

TileBuffer::Style LayerBuffer::style(const FrameLayout& frame_layout, bool direct) {
  const Metadata& metadata = frame_layout.metadata;
  TileBuffer::Style style = {.split = metadata.codecs.takes_planes(metadata.type.size),
                             .swapped = metadata.swapped,
                             .source_fill = metadata.fill.value()};
  if (direct && metadata.codecs.codecs().empty()) style.page_offset = header_size(metadata);
  return style;
}

std::size_t LayerBuffer::tile_size(const FrameLayout& frame_layout) {
  return tile_of(frame_layout).product() * frame_layout.metadata.type.size;
}

LayerBuffer::LayerBuffer(const FrameLayout& frame_layout, bool direct,
                         const std::optional<std::string>& scratch, MemoryReservation& reservation)
    : frame_layout_(frame_layout),
      style_(style(frame_layout, direct)),
      tile_(tile_of(frame_layout)) {
  if (scratch) {
    file_ = os::File::temporary(*scratch);
    outgoing_ = Buffer(tile_size(frame_layout), reservation);
  } else {
    TileBuffer::Style whole = style_;
    whole.past_cache = frame_layout.layers.frames() * frame_layout.frame_size > kLargestCachedLayer;
    tile_buffer_.emplace(frame_layout.region, whole, frame_layout.layers.blocks(), reservation);
  }
}

void LayerBuffer::touch() {
  if (tile_buffer_) tile_buffer_->touch();
}

void LayerBuffer::begin(std::int64_t layer) {
  layer_ = layer;
  if (tile_buffer_) tile_buffer_->begin(frame_layout_.layers.box(layer));
}

std::uint64_t LayerBuffer::place_of(const Box& tile) const {
  std::int64_t number = frame_layout_.frame_at(tile.lo) - frame_layout_.layers.first_frame(layer_);
  for (int axis = frame_layout_.leading; axis < tile.rank(); ++axis) {
    number = number * ceil_div(frame_layout_.grid().shape[axis], tile_[axis]) +
             tile.lo[axis] / tile_[axis];
  }
  return number * outgoing_.size();
}

void LayerBuffer::put(const Box& box, const Values& values) {
  if (tile_buffer_) return tile_buffer_->put(box, values);
  const DataType& type = frame_layout_.metadata.type;
  frame_layout_.region.window.for_each_cell(
      box, tile_, [&](const Box& tile, const Dims& /*position*/) {
        copy_values(packed_at(outgoing_.data(), tile.shape(), type), starting_at(values, box, tile),
                    tile.shape(), type);
        file_->write(place_of(tile), outgoing_.bytes().first(tile.volume() * type.size));
      });
}

void LayerBuffer::for_each_piece(const Box& part, std::int64_t first, std::int64_t last,
                                 FunctionRef<void(const Box&)> visit) const {
  frame_layout_.for_each_box(first, last, [&](Box box) {
    box.clip(part);
    if (!box.empty()) visit(box);
  });
}

void LayerBuffer::load(std::int64_t end, Workspace& workspace) {
  const DataType& type = frame_layout_.metadata.type;
  const Buffer decoded(frame_layout_.metadata.codecs.size(), workspace.reservation());
  FrameReader stored(frame_layout_, workspace);
  const auto load_chunk = [&](const Box& part, const Dims& /*chunk*/) {
    if (frame_layout_.frame_at(part.lo) >= end) return;
    stored.read(part, decoded.data());
    const auto values = packed_at<const std::byte>(decoded.data(), part.shape(), type);
    for_each_piece(part, frame_layout_.layers.first_frame(layer_), end,
                   [&](const Box& piece) { put(piece, starting_at(values, part, piece)); });
  };
  frame_layout_.region.window.for_each_cell(frame_layout_.layers.box(layer_),
                                            frame_layout_.grid().chunks, load_chunk);
}

TileBuffer& LayerBuffer::gather(const Box& part, std::int64_t end, WorkerState& worker_state) {
  Workspace& workspace = worker_state.workspace;
  const DataType& type = frame_layout_.metadata.type;
  if (!tile_buffer_ && !worker_state.tile_buffer)
    worker_state.tile_buffer.emplace(frame_layout_.region, style_, 1, workspace.reservation());
  TileBuffer& tile_buffer = tile_buffer_ ? *tile_buffer_ : *worker_state.tile_buffer;
  if (!tile_buffer_) {
    tile_buffer.begin(part);
    const auto read_back = [&](const Box& tile, const Dims& /*position*/) {
      if (frame_layout_.frame_at(tile.lo) >= end) return;
      const MutableBytes bytes = workspace.buffer(Workspace::Use::input, outgoing_.size())
                                     .first(tile.volume() * type.size);
      if (file_->read(place_of(tile), bytes) != bytes.size())
        fail(ErrorKind::io, "{}: a temporary file was cut short", file_->path());
      workspace.call().counters().bytes_spilled += bytes.size();
      tile_buffer.put(tile, packed_at<const std::byte>(bytes.data(), tile.shape(), type));
    };
    frame_layout_.region.window.for_each_cell(part, tile_, read_back);
  }
  for_each_piece(part, end, frame_layout_.layers.first_frame(layer_ + 1), [&](const Box& missing) {
    tile_buffer.put(missing, repeated(style_.source_fill.data(), part.rank()));
  });
  return tile_buffer;
}

}  // namespace headrace::streaming
