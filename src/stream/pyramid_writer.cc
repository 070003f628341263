#include "stream/pyramid_writer.h"

#include "stream/stored_frame_reader.h"

namespace headrace::streaming {
namespace {

// Maps the frames of one level to those of the next. If the last leading axis is halved, frames are
// paired along it, and the last one stays single if its length is odd.
class FramePairing {
 public:
  FramePairing(const FrameLayout& finer, const Halving& halving)
      : factor_(halving.factors[finer.leading_axes - 1]),
        depth_(finer.grid().shape[finer.leading_axes - 1]),
        halved_depth_(ceil_div(depth_, factor_)) {}

  // How many coarser frames are complete after this many finer ones.
  std::int64_t coarser_frames(std::int64_t frames) const {
    return frames / depth_ * halved_depth_ + frames % depth_ / factor_;
  }
  // The first finer frame that contributes to this coarser frame.
  std::int64_t first_finer_frame(std::int64_t frame) const {
    return frame / halved_depth_ * depth_ + frame % halved_depth_ * factor_;
  }
  // How many finer frames, after this many, are waiting for the rest of their pair.
  std::int64_t unpaired(std::int64_t frames) const { return frames % depth_ % factor_; }

 private:
  std::int64_t factor_;
  std::int64_t depth_;
  std::int64_t halved_depth_;
};

// The shape of a stack of this many frames.
Dims stack_shape(const FrameLayout& layout, std::int64_t frames) {
  Dims shape(layout.frame_shape());
  shape.insert(0, frames);
  return shape;
}

}  // namespace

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
  for (const auto& writer : writers_)
    frame_buffers_.emplace_back(2 * writer->layout().frame_size, reservation);
  Workspace workspace(reservation, open_call);
  for (std::size_t level = halvings_.size(); level-- > 0;)
    catch_up(level, writers_[level]->frames(), workspace);
}

void PyramidWriter::catch_up(std::size_t level, std::int64_t end, Workspace& workspace) {
  const FrameLayout& layout = writers_[level]->layout();
  const auto poll = [&] { workspace.call().check(); };
  DeadlineWaiter waiter = {poll};
  StoredFrameReader stored(layout, workspace);
  const std::int64_t first =
      FramePairing(layout, halvings_[level]).first_finer_frame(writers_[level + 1]->frames());
  for (std::int64_t frame = first; frame < end; ++frame) {
    wait_for_capacity(waiter);
    layout.for_each_box(frame, frame + 1,
                        [&](const Box& box) { stored.read(box, frame_buffer(level, frame)); });
    halve_if_complete(level, frame);
  }
}

bool PyramidWriter::wait_for_capacity(DeadlineWaiter& waiter) {
  return std::ranges::all_of(
      writers_, [&](auto& writer) { return writer->pipeline().wait_for_capacity(waiter) > 0; });
}

std::int64_t PyramidWriter::append(const Values& frames, std::int64_t count,
                                   DeadlineWaiter& waiter) {
  LevelWriter& finest = *writers_.front();
  if (halvings_.empty()) {
    count = std::min(count, finest.pipeline().wait_for_capacity(waiter));
    if (count > 0) finest.pipeline().put(frames, count);
    return count;
  }
  if (!wait_for_capacity(waiter)) return 0;
  const FrameLayout& layout = finest.layout();
  const std::int64_t frame = finest.frames();
  const Dims shape = stack_shape(layout, 1);
  std::byte* const buffer = frame_buffer(0, frame);
  copy_values(packed_view(buffer, shape, layout.metadata.type), frames, shape,
              layout.metadata.type);
  finest.pipeline().put(packed_view<const std::byte>(buffer, shape, layout.metadata.type), 1);
  halve_if_complete(0, frame);
  return 1;
}

std::byte* PyramidWriter::frame_buffer(std::size_t level, std::int64_t frame) const {
  const FrameLayout& layout = writers_[level]->layout();
  const std::int64_t before =
      level < halvings_.size() ? FramePairing(layout, halvings_[level]).unpaired(frame) : 0;
  return frame_buffers_[level].data() + before * layout.frame_size;
}

void PyramidWriter::halve_if_complete(std::size_t level, std::int64_t frame) {
  if (level == halvings_.size()) return;
  const FramePairing pairing(writers_[level]->layout(), halvings_[level]);
  if (pairing.unpaired(frame + 1) == 0) halve_buffered(level, pairing.unpaired(frame) + 1);
}

void PyramidWriter::halve_buffered(std::size_t level, std::int64_t count) {
  const FrameLayout& finer = writers_[level]->layout();
  const DataType& type = finer.metadata.type;
  const Dims shape = stack_shape(finer, count);
  Halving halving = halvings_[level];
  halving.factors = each_axis(
      shape.rank(), [&](int a) { return halvings_[level].factors[finer.leading_axes - 1 + a]; });
  const Dims halved = halving.halved(shape);
  LevelWriter& coarser = *writers_[level + 1];
  const std::int64_t frame = coarser.frames();
  std::byte* const buffer = frame_buffer(level + 1, frame);
  halve(packed_view(buffer, halved, type),
        packed_view<const std::byte>(frame_buffers_[level].data(), shape, type), shape, halving,
        type);
  coarser.pipeline().put(packed_view<const std::byte>(buffer, halved, type), 1);
  halve_if_complete(level + 1, frame);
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
    if (FramePairing(layout, halvings_[level]).unpaired(frames) == 0) continue;
    wait_for_capacity(waiter);
    // On a fixed axis, the missing frame is part of the array, and has the fill value. On the
    // growing axis it does not exist, so the single frame is halved alone.
    const Dims shape = stack_shape(layout, 1);
    const Metadata& metadata = layout.metadata;
    copy_values(packed_view(frame_buffer(level, frames), shape, metadata.type),
                repeated(metadata.fill.value().data(), shape.rank()), shape, metadata.type);
    halve_buffered(level, layout.leading_axes > 1 ? 2 : 1);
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
