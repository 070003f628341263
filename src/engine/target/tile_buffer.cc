#include "engine/target/tile_buffer.h"

#include "base/os/os.h"
#include "kernel/non_temporal.h"

namespace headrace {

TileBuffer::TileBuffer(const ArrayRegion& target, const ChunkLayout& chunk_layout,
                       std::int64_t capacity, MemoryReservation& reservation)
    : target_(target),
      chunk_layout_(chunk_layout),
      type_(target.metadata->type),
      chunk_size_(static_cast<std::size_t>(target.grid.chunks.product()) * type_.size),
      chunk_stride_(chunk_stride(chunk_size_, chunk_layout)),
      stored_fill_(type_.size),
      buffer_(capacity * chunk_stride_, reservation),
      characters_(type_.variable() ? std::make_unique<StringArena>(reservation) : nullptr),
      states_(static_cast<std::size_t>(capacity)) {
  copy_values(
      {.planes = {stored_fill_.data()}, .swapped = chunk_layout.swapped, .strides = Dims(1, 0)},
      repeated(target.metadata->fill.value().data(), 1), Dims(1, 1), type_);
  const std::size_t planes = chunk_layout.split ? type_.size : 1;
  first_chunk_ = {.planes = {},
                  .split = chunk_layout.split,
                  .swapped = chunk_layout.swapped,
                  .strides = each_axis(target.grid.rank(), [&](int axis) {
                    return target.grid.strides[axis] *
                           static_cast<std::int64_t>(type_.size / planes);
                  })};
  std::byte* const first = buffer_.data() + chunk_layout.page_offset.value_or(0);
  for (std::size_t k = 0; k < planes; ++k)
    first_chunk_.planes[k] = first + k * (chunk_size_ / planes);
}

std::size_t TileBuffer::chunk_stride(std::size_t chunk_size, const ChunkLayout& chunk_layout) {
  return chunk_layout.page_offset
             ? round_up(*chunk_layout.page_offset + chunk_size, os::kDirectIoAlignment)
             : chunk_size;
}

void TileBuffer::touch() {
  for (std::size_t at = 0; at < buffer_.size(); at += 4 * kKiB) buffer_.data()[at] = {};
}

void TileBuffer::begin(const Box& tile) {
  const Box chunks = target_.window.cells(tile, target_.grid.chunks);
  HEADRACE_ASSERT(chunks.volume() <= std::ssize(states_));
  tile_ = tile;
  if (characters_) characters_->clear();
  index_strides_ = c_strides(chunks.shape());
  first_index_ = dot(chunks.lo, index_strides_);
  for (auto& state : std::span(states_).first(chunks.volume())) {
    state.store(ChunkState::written, std::memory_order_relaxed);
  }
}

MutableValues TileBuffer::values_of(const Dims& chunk) const {
  MutableValues values = first_chunk_;
  values.offset = static_cast<std::int64_t>(index_of(chunk) * chunk_stride_);
  return values;
}

MemoryReceiver TileBuffer::load(const Dims& chunk) {
  states_[index_of(chunk)] = ChunkState::loaded;
  const Dims corner =
      each_axis(chunk.rank(), [&](int a) { return chunk[a] * target_.grid.chunks[a]; });
  return {values_of(chunk), corner, type_, target_.metadata->fill.value(), characters_.get()};
}

MutableValues TileBuffer::place_of(const Box& part, const Dims& chunk) const {
  const Window& window = target_.window;
  const Dims& extents = target_.grid.chunks;
  MutableValues to = values_of(chunk);
  for (int axis = 0; axis < part.rank(); ++axis) {
    to.offset +=
        (window.position(axis, part.lo[axis]) - chunk[axis] * extents[axis]) * to.strides[axis];
    to.strides[axis] *= std::min(window.step[axis], extents[axis]);
  }
  return to;
}

void TileBuffer::copy_in(const Box& part, const Dims& chunk, Values values,
                         std::int64_t count) const {
  MutableValues to = place_of(part, chunk);
  Dims shape = part.shape();
  if (count > 1) {
    const int last = shape.rank() - 1;
    values.strides.insert(0, shape[last] * values.strides[last]);
    to.strides.insert(0, static_cast<std::int64_t>(chunk_stride_));
    shape.insert(0, count);
  }
  const auto copy = chunk_layout_.past_cache ? copy_non_temporal : copy_values;
  copy(to, values, shape, type_);
  if (characters_) characters_->keep(to, shape);
}

void TileBuffer::put(const Box& box, const Values& values) {
  const Window& window = target_.window;
  const std::int64_t origin = values.offset - dot(box.lo, values.strides);
  const auto put_chunks = [&](const Box& some, std::int64_t count) {
    Values from = values;
    window.for_each_cell(some, target_.grid.chunks, [&](const Box& part, const Dims& chunk) {
      from.offset = origin + dot(part.lo, from.strides);
      copy_in(part, chunk, from, count);
    });
  };
  // On the last axis, the chunks that the box spans whole share one copy, since a call for each
  // would cost more than a thin slice of it does.
  const int last = box.rank() - 1;
  const std::int64_t extent = target_.grid.chunks[last];
  const std::int64_t start =
      window.first_from(last, round_up(window.position(last, box.lo[last]), extent));
  const std::int64_t whole = (box.hi[last] - start) / extent;
  if (whole < 2 || window.step[last] != 1 || box.rank() == kMaxRank || chunk_layout_.past_cache) {
    put_chunks(box, 1);
  } else {
    const auto between = [&](std::int64_t lo, std::int64_t hi) {
      Box some = box;
      some.lo[last] = lo;
      some.hi[last] = hi;
      return some;
    };
    put_chunks(between(box.lo[last], start), 1);
    put_chunks(between(start, start + extent), whole);
    put_chunks(between(start + whole * extent, box.hi[last]), 1);
  }
  if (chunk_layout_.past_cache) finish_non_temporal_copies();
}

void TileBuffer::absent(const Box& box) {
  const Dims& extents = target_.grid.chunks;
  target_.window.for_each_cell(box, extents, [&](const Box& part, const Dims& chunk) {
    if (state(chunk) == ChunkState::written &&
        part == target_.window.in_cell(tile_, chunk, extents)) {
      states_[index_of(chunk)] = ChunkState::all_fill;
    } else {
      copy_in(part, chunk, repeated(chunk_layout_.source_fill.data(), part.rank()));
    }
  });
}

void TileBuffer::unreadable(const Box& box) {
  target_.window.for_each_cell(box, target_.grid.chunks,
                               [&](const Box& /*part*/, const Dims& chunk) {
                                 states_[index_of(chunk)] = ChunkState::unreadable;
                               });
}

MutableBytes TileBuffer::finish(const Box& part, const Dims& chunk) {
  const int rank = part.rank();
  if (state(chunk) == ChunkState::all_fill)
    copy_in(part, chunk, repeated(chunk_layout_.source_fill.data(), rank));
  if (state(chunk) != ChunkState::loaded && part.shape() != target_.grid.chunks) {
    // Fill what lies before and after the part, one axis after another.
    MemoryReceiver around(values_of(chunk), Dims(rank, 0), type_, target_.metadata->fill.value(),
                          nullptr);
    Box rest = Box::of(target_.grid.chunks);
    for (int axis = 0; axis < rank; ++axis) {
      Box before = rest;
      Box after = rest;
      rest.lo[axis] = target_.window.position(axis, part.lo[axis]) % target_.grid.chunks[axis];
      rest.hi[axis] = rest.lo[axis] + part.extent(axis);
      before.hi[axis] = rest.lo[axis];
      after.lo[axis] = rest.hi[axis];
      if (!before.empty()) around.absent(before);
      if (!after.empty()) around.absent(after);
    }
  }
  return {first_chunk_.planes[0] + index_of(chunk) * chunk_stride_, chunk_size_};
}

bool TileBuffer::is_fill(Bytes chunk) const {
  if (type_.variable()) {
    // All values are the fill if the first is, and each equals the next.
    const std::size_t rest = chunk.size() - type_.size;
    return first_difference(chunk.first(type_.size), stored_fill_, type_) == 1 &&
           first_difference(chunk.first(rest), chunk.last(rest), type_) == rest / type_.size;
  }
  if (!chunk_layout_.split) return repeats(chunk, stored_fill_);
  const std::size_t length = chunk.size() / type_.size;
  for (std::size_t k = 0; k < type_.size; ++k) {
    if (!repeats(chunk.subspan(k * length, length), {&stored_fill_[k], 1})) return false;
  }
  return true;
}

}  // namespace headrace
