#include "stream/layer_buffer.h"

#include "format/n5/block.h"
#include "stream/frame_reader.h"

namespace headrace {
namespace {

constexpr std::size_t kLargestCachedLayer = 16 * kMiB;

Dims tile_of(const Course& course) {
  const Grid& grid = course.grid();
  return each_axis(grid.rank(), [&](int axis) {
    return axis < course.leading ? 1 : std::min(grid.chunks[axis], grid.shape[axis]);
  });
}

// `values` start at the corner of `whole`.
Values starting_at(Values values, const Box& whole, const Box& part) {
  values.offset += dot(part.lo, values.strides) - dot(whole.lo, values.strides);
  return values;
}

}  // namespace

Canvas::Style Sheet::style(const Course& course, bool direct) {
  const Metadata& metadata = course.metadata;
  Canvas::Style style = {.split = metadata.codecs.takes_planes(metadata.type.size),
                         .swapped = metadata.swapped,
                         .source_fill = metadata.fill.value()};
  if (direct && metadata.codecs.codecs().empty()) style.page_offset = header_size(metadata);
  return style;
}

std::size_t Sheet::tile_size(const Course& course) {
  return tile_of(course).product() * course.metadata.type.size;
}

Sheet::Sheet(const Course& course, bool direct, const std::optional<std::string>& scratch,
             Allowance& allowance)
    : course_(course), style_(style(course, direct)), tile_(tile_of(course)) {
  if (scratch) {
    file_ = os::File::temporary(*scratch);
    outgoing_ = Buffer(tile_size(course), allowance);
  } else {
    Canvas::Style whole = style_;
    whole.past_cache = course.layers.frames() * course.frame_size > kLargestCachedLayer;
    canvas_.emplace(course.region, whole, course.layers.blocks(), allowance);
  }
}

void Sheet::touch() {
  if (canvas_) canvas_->touch();
}

void Sheet::begin(std::int64_t layer) {
  layer_ = layer;
  if (canvas_) canvas_->begin(course_.layers.box(layer));
}

std::uint64_t Sheet::place_of(const Box& tile) const {
  std::int64_t number = course_.frame_at(tile.lo) - course_.layers.first_frame(layer_);
  for (int axis = course_.leading; axis < tile.rank(); ++axis) {
    number =
        number * ceil_div(course_.grid().shape[axis], tile_[axis]) + tile.lo[axis] / tile_[axis];
  }
  return number * outgoing_.size();
}

void Sheet::put(const Box& box, const Values& values) {
  if (canvas_) return canvas_->put(box, values);
  const DataType& type = course_.metadata.type;
  course_.region.window.for_each_cell(box, tile_, [&](const Box& tile, const Dims& /*position*/) {
    copy_values(packed_at(outgoing_.data(), tile.shape(), type), starting_at(values, box, tile),
                tile.shape(), type);
    file_->write(place_of(tile), outgoing_.bytes().first(tile.volume() * type.size));
  });
}

void Sheet::for_each_piece(const Box& part, std::int64_t first, std::int64_t last,
                           FunctionRef<void(const Box&)> visit) const {
  course_.for_each_box(first, last, [&](Box box) {
    box.clip(part);
    if (!box.empty()) visit(box);
  });
}

void Sheet::load(std::int64_t end, Workspace& workspace) {
  const DataType& type = course_.metadata.type;
  const Buffer decoded(course_.metadata.codecs.size(), workspace.allowance());
  StoredFrames stored(course_, workspace);
  const auto load_chunk = [&](const Box& part, const Dims& /*chunk*/) {
    if (course_.frame_at(part.lo) >= end) return;
    stored.read(part, decoded.data());
    const auto values = packed_at<const std::byte>(decoded.data(), part.shape(), type);
    for_each_piece(part, course_.layers.first_frame(layer_), end,
                   [&](const Box& piece) { put(piece, starting_at(values, part, piece)); });
  };
  course_.region.window.for_each_cell(course_.layers.box(layer_), course_.grid().chunks,
                                      load_chunk);
}

Canvas& Sheet::gather(const Box& part, std::int64_t end, Desk& desk) {
  Workspace& workspace = desk.workspace;
  const DataType& type = course_.metadata.type;
  if (!canvas_ && !desk.canvas)
    desk.canvas.emplace(course_.region, style_, 1, workspace.allowance());
  Canvas& canvas = canvas_ ? *canvas_ : *desk.canvas;
  if (!canvas_) {
    canvas.begin(part);
    const auto read_back = [&](const Box& tile, const Dims& /*position*/) {
      if (course_.frame_at(tile.lo) >= end) return;
      const MutableBytes bytes = workspace.buffer(Workspace::Use::input, outgoing_.size())
                                     .first(tile.volume() * type.size);
      if (file_->read(place_of(tile), bytes) != bytes.size())
        fail(ErrorKind::io, "{}: a temporary file was cut short", file_->path());
      workspace.call().counters().bytes_spilled += bytes.size();
      canvas.put(tile, packed_at<const std::byte>(bytes.data(), tile.shape(), type));
    };
    course_.region.window.for_each_cell(part, tile_, read_back);
  }
  for_each_piece(part, end, course_.layers.first_frame(layer_ + 1), [&](const Box& missing) {
    canvas.put(missing, repeated(style_.source_fill.data(), part.rank()));
  });
  return canvas;
}

}  // namespace headrace
