#include "stream/pyramid_writer.h"

#include "stream/stored_frame_reader.h"

namespace headrace::streaming {
namespace {

// The shape of a stack of this many frames.
Dims stack_shape(const FrameLayout& layout, std::int64_t frames) {
  Dims shape(layout.frame_shape());
  shape.insert(0, frames);
  return shape;
}

std::int64_t buffered_frames(std::size_t level, const FrameLayout& layout,
                             const std::vector<Halving>& halvings) {
  return level < halvings.size() ? FramePairing(layout, halvings[level]).slots() : 1;
}

// Whether halve() can read this frame where it is.
bool is_packed(const Values& frame, const Dims& shape, const DataType& type) {
  const Dims dense = c_strides(shape, static_cast<std::int64_t>(type.size));
  return !frame.swapped && std::equal(dense.begin() + 1, dense.end(), frame.strides.begin() + 1) &&
         reinterpret_cast<std::uintptr_t>(frame.planes[0] + frame.offset) % type.size == 0;
}

}  // namespace

double PyramidWriter::memory(std::span<const FrameLayout* const> layouts,
                             const std::vector<Halving>& halvings) {
  double sum = 0;
  for (std::size_t level = 0; !halvings.empty() && level < layouts.size(); ++level) {
    sum += static_cast<double>(buffered_frames(level, *layouts[level], halvings)) *
               static_cast<double>(layouts[level]->frame_size) +
           Buffer::footprint(1);
  }
  return sum;
}

void PyramidWriter::align(std::vector<LevelStartState>& starts,
                          const std::vector<Halving>& halvings) {
  for (std::size_t level = 0; level < halvings.size(); ++level) {
    const LevelStartState& finer = starts[level];
    starts[level + 1].rewind(
        FramePairing(*finer.layout, halvings[level]).coarser_frames(finer.frames));
  }
}

PyramidWriter::PyramidWriter(std::vector<std::unique_ptr<LevelWriter>> writers,
                             std::vector<Halving> halvings, MemoryReservation& reservation,
                             Call& open_call)
    : writers_(std::move(writers)), halvings_(std::move(halvings)) {
  if (halvings_.empty()) return;
  for (std::size_t level = 0; level < writers_.size(); ++level) {
    const FrameLayout& layout = writers_[level]->layout();
    frame_buffers_.emplace_back(buffered_frames(level, layout, halvings_) * layout.frame_size,
                                reservation);
  }
  Workspace workspace(reservation, open_call);
  for (std::size_t level = halvings_.size(); level-- > 0;)
    catch_up(level, writers_[level]->frames(), workspace);
}

void PyramidWriter::catch_up(std::size_t level, std::int64_t end, Workspace& workspace) {
  const FrameLayout& layout = writers_[level]->layout();
  const auto poll = [&] { workspace.call().check(); };
  DeadlineWaiter waiter = {poll};
  StoredFrameReader stored(layout, workspace);
  const FramePairing pairing = pairing_of(level);
  for (std::int64_t frame = pairing.first_finer_frame(writers_[level + 1]->frames()); frame < end;
       ++frame) {
    wait_for_capacity(waiter);
    layout.for_each_box(frame, frame + 1,
                        [&](const Box& box) { stored.read(box, frame_buffer(level, frame)); });
    halve_if_complete(level, frame, pairing);
  }
}

std::int64_t PyramidWriter::wait_for_capacity(DeadlineWaiter& waiter) {
  std::int64_t capacity = halvings_.empty() ? INT64_MAX : 1;
  for (auto writer = writers_.begin(); writer != writers_.end() && capacity > 0; ++writer)
    capacity = std::min(capacity, (*writer)->pipeline().wait_for_capacity(waiter));
  return capacity;
}

void PyramidWriter::put(const Frames& frames, std::int64_t count) {
  LevelWriter& finest = *writers_.front();
  const std::int64_t frame = finest.frames();
  finest.pipeline().put(frames, count);
  if (halvings_.empty()) return;
  const DataType& type = finest.layout().metadata.type;
  const Dims shape = stack_shape(finest.layout(), 1);
  const FramePairing pairing = pairing_of(0);
  if (!pairing.axis() && is_packed(frames.values, shape, type))
    return halve_frames(0, frames.values, 1);
  copy_values(packed_view(frame_buffer(0, frame), shape, type), frames.values, shape, type);
  halve_if_complete(0, frame, pairing);
}

std::byte* PyramidWriter::frame_buffer(std::size_t level, std::int64_t frame) const {
  const std::int64_t slot = level < halvings_.size() ? pairing_of(level).slot_of(frame) : 0;
  return frame_buffers_[level].data() + slot * writers_[level]->layout().frame_size;
}

void PyramidWriter::halve_if_complete(std::size_t level, std::int64_t frame,
                                      const FramePairing& pairing) {
  const std::int64_t next = writers_[level + 1]->frames();
  if (pairing.coarser_frames(frame + 1) <= next) return;
  const FrameLayout& layout = writers_[level]->layout();
  const std::byte* const first = frame_buffer(level, pairing.first_finer_frame(next));
  Values frames = packed_view(first, stack_shape(layout, 1), layout.metadata.type);
  const std::ptrdiff_t distance = frame_buffer(level, frame) - first;
  if (distance > 0) frames.strides[0] = distance;
  halve_frames(level, frames, distance > 0 ? 2 : 1);
}

void PyramidWriter::halve_frames(std::size_t level, const Values& frames, std::int64_t count) {
  const FrameLayout& finer = writers_[level]->layout();
  const DataType& type = finer.metadata.type;
  const Dims shape = stack_shape(finer, count);
  Halving halving = halvings_[level];
  halving.factors = each_axis(shape.rank(), [&](int axis) -> std::int64_t {
    if (axis == 0) return pairing_of(level).axis() ? 2 : 1;
    return halvings_[level].factors[finer.leading_axes - 1 + axis];
  });
  const Dims halved = halving.halved(shape);
  LevelWriter& coarser = *writers_[level + 1];
  const std::int64_t frame = coarser.frames();
  std::byte* const buffer = frame_buffer(level + 1, frame);
  halve(packed_view(buffer, halved, type), frames, shape, halving, type);
  coarser.pipeline().put({packed_view<const std::byte>(buffer, halved, type)}, 1);
  if (level + 1 < halvings_.size()) halve_if_complete(level + 1, frame, pairing_of(level + 1));
}

void PyramidWriter::flush(DeadlineWaiter& waiter) {
  for (const auto& writer : writers_)
    writer->pipeline().start_flush(LayerWrite::Kind::flush, /*force=*/false, waiter);
  for (const auto& writer : writers_) writer->pipeline().wait_until_published(waiter);
}

void PyramidWriter::halve_unpaired_frames(DeadlineWaiter& waiter) {
  for (; levels_ended_ < halvings_.size(); ++levels_ended_) {
    const std::size_t level = levels_ended_;
    const FrameLayout& layout = writers_[level]->layout();
    const std::int64_t frames = writers_[level]->frames();
    const FramePairing pairing = pairing_of(level).ending_after(frames);
    const Dims shape = stack_shape(layout, 1);
    const Metadata& metadata = layout.metadata;
    for (std::int64_t frame = pairing.first_finer_frame(writers_[level + 1]->frames());
         frame < pairing.end_of_pair(frames); ++frame) {
      wait_for_capacity(waiter);
      // The missing frames are part of the array, and have the fill value.
      if (frame >= frames) {
        copy_values(packed_view(frame_buffer(level, frame), shape, metadata.type),
                    repeated(metadata.fill.value().data(), shape.rank()), shape, metadata.type);
      }
      halve_if_complete(level, frame, pairing);
    }
  }
}

void PyramidWriter::close(DeadlineWaiter& waiter) {
  halve_unpaired_frames(waiter);
  for (const auto& writer : writers_) writer->start_last_flush(waiter);
  for (const auto& writer : writers_) writer->pipeline().wait_until_published(waiter);
  for (const auto& writer : writers_) writer->finish();
}

void PyramidWriter::salvage(DeadlineWaiter& waiter) {
  EncodePipeline& finest = writers_.front()->pipeline();
  try {
    finest.start_flush(LayerWrite::Kind::flush, /*force=*/false, waiter);
    finest.wait_until_published(waiter);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
  }
}

}  // namespace headrace::streaming
