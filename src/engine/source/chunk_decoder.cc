#include "engine/source/chunk_decoder.h"

namespace headrace {

ChunkDecoder::DecodedLayout::DecodedLayout(const Window& window, const Dims& extents,
                                           const Dims& strides)
    : extents(extents),
      strides(strides),
      block(extents, strides),
      steps(each_axis(extents.rank(), [&](int axis) {
        // A longer step is never taken within a chunk, and could overflow.
        return std::min(window.step[axis], extents[axis]) * strides[axis];
      })) {}

ChunkDecoder::ChunkDecoder(const ArrayRegion& region, const WantedBoxes* wanted_boxes)
    : region_(region),
      wanted_boxes_(wanted_boxes),
      full_layout_(region.window, region.grid.chunks, region.grid.strides) {}

ChunkDecoder::DecodedLayout ChunkDecoder::layout_for(const Dims& extents) const {
  return {region_.window, region_.with_job_axes(extents, 1),
          region_.with_job_axes(dense_strides(extents, region_.metadata->order), 1)};
}

Box ChunkDecoder::stored_part(Box part, const Dims& chunk, const DecodedLayout& layout,
                              FunctionRef<void(const Box&)> missing) const {
  for (int axis = 0; axis < part.rank() && !part.empty(); ++axis) {
    const std::int64_t end = chunk[axis] * region_.grid.chunks[axis] + layout.extents[axis];
    Box beyond = part;
    beyond.lo[axis] = part.hi[axis] =
        std::clamp(region_.window.first_from(axis, end), part.lo[axis], part.hi[axis]);
    if (!beyond.empty()) missing(beyond);
  }
  return part;
}

void ChunkDecoder::with_wanted_ranges(const Box& part, const Dims& chunk,
                                      const ChunkEncoding& encoding,
                                      FunctionRef<void(const WantedRanges&)> use) const {
  if (encoding.extents == nullptr) return with_wanted_ranges(part, chunk, full_layout_, use);
  const DecodedLayout layout = layout_for(*encoding.extents);
  const Box stored = stored_part(part, chunk, layout, [](const Box& /*missing*/) {});
  if (!stored.empty()) with_wanted_ranges(stored, chunk, layout, use);
}

void ChunkDecoder::place(const Box& part, const Dims& chunk, const ChunkEncoding& encoding,
                         const Input& input, Receiver& receiver, Workspace& workspace) const {
  if (encoding.extents == nullptr)
    return place(part, chunk, full_layout_, encoding.codecs, input, receiver, workspace);
  const DecodedLayout layout = layout_for(*encoding.extents);
  const Box stored =
      stored_part(part, chunk, layout, [&](const Box& box) { receiver.absent(box); });
  if (!stored.empty()) place(stored, chunk, layout, encoding.codecs, input, receiver, workspace);
}

ChunkDecoder::ElementRange ChunkDecoder::range_of(const Box& part, const Dims& chunk,
                                                  const DecodedLayout& layout) const {
  ElementRange range = {0, 1};
  for (int axis = 0; axis < part.rank(); ++axis) {
    const auto offset = [&](std::int64_t j) {
      return (region_.window.position(axis, j) - chunk[axis] * region_.grid.chunks[axis]) *
             layout.strides[axis];
    };
    range.first += offset(part.lo[axis]);
    range.end += offset(part.hi[axis] - 1);
  }
  return range;
}

std::vector<ChunkDecoder::ElementRange> ChunkDecoder::filtered_ranges(
    const Box& part, const Dims& chunk, const DecodedLayout& layout) const {
  std::vector<ElementRange> ranges;
  wanted_boxes_->for_each_in(
      part, [&](const Box& box) { ranges.push_back(range_of(box, chunk, layout)); });
  std::ranges::sort(ranges, {}, &ElementRange::first);
  std::size_t count = 0;
  for (const ElementRange& range : ranges) {
    if (count > 0 && range.first <= ranges[count - 1].end) {
      ranges[count - 1].end = std::max(ranges[count - 1].end, range.end);
    } else {
      ranges[count++] = range;
    }
  }
  ranges.resize(count);
  return ranges;
}

void ChunkDecoder::with_wanted_ranges(const Box& part, const Dims& chunk,
                                      const DecodedLayout& layout,
                                      FunctionRef<void(const WantedRanges&)> use) const {
  const Grid& grid = region_.grid;
  const Window& window = region_.window;
  const std::size_t size = region_.metadata->type.size;
  // The bounds of `part` within the chunk, and the position of its last value.
  Box inner = part;
  std::int64_t last = 0;
  for (int axis = 0; axis < grid.rank(); ++axis) {
    const std::int64_t corner = chunk[axis] * grid.chunks[axis];
    inner.lo[axis] = window.position(axis, part.lo[axis]) - corner;
    inner.hi[axis] = window.position(axis, part.hi[axis] - 1) - corner + 1;
    last += (inner.hi[axis] - 1) * layout.strides[axis];
  }
  std::vector<ElementRange> ranges;
  if (wanted_boxes_ != nullptr) {
    ranges = filtered_ranges(part, chunk, layout);
    if (ranges.empty()) return;
    last = ranges.back().end - 1;
  }
  // The first byte at or after `offset` that is both selected and within one of the filter's
  // ranges.
  const auto next = [&](std::size_t offset) {
    auto at = static_cast<std::int64_t>(ceil_div(offset, size));
    for (;;) {
      at = layout.block.next_within(inner, window.step, at);
      const auto range = std::ranges::upper_bound(ranges, at, {}, &ElementRange::end);
      if (range == ranges.end() || range->first <= at) break;
      at = range->first;
    }
    return static_cast<std::size_t>(at) * size;
  };
  use({.size = static_cast<std::size_t>(layout.extents.product()) * size,
       .value_size = size,
       .end = static_cast<std::size_t>(last + 1) * size,
       .next = next,
       .accepts_planes = true});
}

void ChunkDecoder::place(const Box& part, const Dims& chunk, const DecodedLayout& layout,
                         const Chain& codecs, const Input& input, Receiver& receiver,
                         Workspace& workspace) const {
  const Grid& grid = region_.grid;
  const Window& window = region_.window;
  const auto size = static_cast<std::int64_t>(region_.metadata->type.size);
  const auto deliver = [&](const Piece& piece) {
    if (!codecs.codecs().empty()) workspace.call().counters().bytes_decoded += piece.size;
    const std::int64_t unit = piece.split ? 1 : size;
    const std::int64_t first = static_cast<std::int64_t>(piece.offset) / size;
    Values values = {
        .planes = piece.planes,
        .split = piece.split,
        .swapped = region_.metadata->swapped,
        .strides = each_axis(grid.rank(), [&](int axis) { return layout.steps[axis] * unit; })};
    layout.block.for_each_box(
        first, first + static_cast<std::int64_t>(piece.size) / size, [&](const Box& stored) {
          Box box = part;
          std::int64_t offset = -first;
          for (int axis = 0; axis < grid.rank(); ++axis) {
            const std::int64_t corner = chunk[axis] * grid.chunks[axis];
            box.lo[axis] =
                std::max(box.lo[axis], window.first_from(axis, corner + stored.lo[axis]));
            box.hi[axis] =
                std::min(box.hi[axis], window.first_from(axis, corner + stored.hi[axis]));
            if (box.lo[axis] >= box.hi[axis]) return;
            offset += (window.position(axis, box.lo[axis]) - corner) * layout.strides[axis];
          }
          values.offset = offset * unit;
          receiver.put(box, values);
        });
  };
  with_wanted_ranges(part, chunk, layout, [&](const WantedRanges& wanted) {
    codecs.scan(input, wanted, deliver, workspace);
  });
}

void name_decode_errors(FunctionRef<std::string()> name, FunctionRef<void()> decode) {
  try {
    decode();
  } catch (const Error& error) {
    // The store's errors are of other kinds, and have the name already.
    const ErrorKind kind = error.kind();
    if (kind != ErrorKind::damaged && kind != ErrorKind::unsupported && kind != ErrorKind::memory)
      throw;
    rethrow_with_name(name(), error);
  }
}

}  // namespace headrace
