#include "stream/pyramid_writer.h"

#include "stream/frame_reader.h"

namespace headrace::streaming {
namespace {

// How the frames of one level go into those of the next.
class Pairing {
 public:
  Pairing(const FrameLayout& finer, const Halving& halving)
      : factor_(halving.factors[finer.leading - 1]),
        depth_(finer.grid().shape[finer.leading - 1]),
        halved_depth_(ceil_div(depth_, factor_)) {}

  // How many coarser frames these finer ones settle, and the first that goes into a coarser one.
  std::int64_t coarser(std::int64_t frames) const {
    return frames / depth_ * halved_depth_ + frames % depth_ / factor_;
  }
  std::int64_t finer(std::int64_t frame) const {
    return frame / halved_depth_ * depth_ + frame % halved_depth_ * factor_;
  }
  // How many finer frames are left waiting after so many.
  std::int64_t waiting(std::int64_t frames) const { return frames % depth_ % factor_; }

 private:
  std::int64_t factor_;
  std::int64_t depth_;
  std::int64_t halved_depth_;
};

Dims stack_of(const FrameLayout& frame_layout, std::int64_t frames) {
  Dims shape(frame_layout.frame_shape());
  shape.insert(0, frames);
  return shape;
}

}  // namespace

void PyramidWriter::align(std::vector<LevelStart>& starts, const std::vector<Halving>& halvings) {
  for (std::size_t level = 0; level < halvings.size(); ++level) {
    const LevelStart& finer = starts[level];
    starts[level + 1].rewind(Pairing(*finer.frame_layout, halvings[level]).coarser(finer.frames));
  }
}

PyramidWriter::PyramidWriter(std::vector<std::unique_ptr<LevelWriter>> level_writers,
                             std::vector<Halving> halvings, MemoryReservation& reservation,
                             Call& opening)
    : level_writers_(std::move(level_writers)), halvings_(std::move(halvings)) {
  if (halvings_.empty()) return;
  for (const auto& level_writer : level_writers_)
    waiting_.emplace_back(2 * level_writer->frame_layout().frame_size, reservation);
  Workspace workspace(reservation, opening);
  for (std::size_t level = halvings_.size(); level-- > 0;)
    catch_up(level, level_writers_[level]->frames(), workspace);
}

void PyramidWriter::catch_up(std::size_t level, std::int64_t end, Workspace& workspace) {
  const FrameLayout& frame_layout = level_writers_[level]->frame_layout();
  const auto poll = [&] { workspace.call().check(); };
  Waiter waiter = {poll};
  FrameReader stored(frame_layout, workspace);
  const std::int64_t first =
      Pairing(frame_layout, halvings_[level]).finer(level_writers_[level + 1]->frames());
  for (std::int64_t frame = first; frame < end; ++frame) {
    await_room(waiter);
    frame_layout.for_each_box(frame, frame + 1,
                              [&](const Box& box) { stored.read(box, place_of(level, frame)); });
    pass_on(level, frame);
  }
}

bool PyramidWriter::await_room(Waiter& waiter) {
  return std::ranges::all_of(level_writers_, [&](auto& level_writer) {
    return level_writer->pipeline().room(waiter) > 0;
  });
}

std::int64_t PyramidWriter::take(const Values& frames, std::int64_t count, Waiter& waiter) {
  LevelWriter& finest = *level_writers_.front();
  if (halvings_.empty()) {
    count = std::min(count, finest.pipeline().room(waiter));
    if (count > 0) finest.pipeline().put(frames, count);
    return count;
  }
  if (!await_room(waiter)) return 0;
  const FrameLayout& frame_layout = finest.frame_layout();
  const std::int64_t frame = finest.frames();
  const Dims shape = stack_of(frame_layout, 1);
  std::byte* const place = place_of(0, frame);
  copy_values(packed_at(place, shape, frame_layout.metadata.type), frames, shape,
              frame_layout.metadata.type);
  finest.pipeline().put(packed_at<const std::byte>(place, shape, frame_layout.metadata.type), 1);
  pass_on(0, frame);
  return 1;
}

std::byte* PyramidWriter::place_of(std::size_t level, std::int64_t frame) const {
  const FrameLayout& frame_layout = level_writers_[level]->frame_layout();
  const std::int64_t before =
      level < halvings_.size() ? Pairing(frame_layout, halvings_[level]).waiting(frame) : 0;
  return waiting_[level].data() + before * frame_layout.frame_size;
}

void PyramidWriter::pass_on(std::size_t level, std::int64_t frame) {
  if (level == halvings_.size()) return;
  const Pairing pairing(level_writers_[level]->frame_layout(), halvings_[level]);
  if (pairing.waiting(frame + 1) == 0) halve_waiting(level, pairing.waiting(frame) + 1);
}

void PyramidWriter::halve_waiting(std::size_t level, std::int64_t count) {
  const FrameLayout& finer = level_writers_[level]->frame_layout();
  const DataType& type = finer.metadata.type;
  const Dims shape = stack_of(finer, count);
  const Halving halving = {
      each_axis(shape.rank(),
                [&](int a) { return halvings_[level].factors[finer.leading - 1 + a]; }),
      halvings_[level].rule};
  const Dims halved = halving.halved(shape);
  LevelWriter& coarser = *level_writers_[level + 1];
  const std::int64_t frame = coarser.frames();
  std::byte* const place = place_of(level + 1, frame);
  halve(packed_at(place, halved, type),
        packed_at<const std::byte>(waiting_[level].data(), shape, type), shape, halving, type);
  coarser.pipeline().put(packed_at<const std::byte>(place, halved, type), 1);
  pass_on(level + 1, frame);
}

void PyramidWriter::flush(Waiter& waiter) {
  for (const auto& level_writer : level_writers_)
    level_writer->pipeline().start_flush(LayerWrite::Kind::flush, false, waiter);
  for (const auto& level_writer : level_writers_) level_writer->pipeline().await(waiter);
}

void PyramidWriter::end_pairs(Waiter& waiter) {
  for (; levels_ended_ < halvings_.size(); ++levels_ended_) {
    const std::size_t level = levels_ended_;
    const FrameLayout& frame_layout = level_writers_[level]->frame_layout();
    const std::int64_t frames = level_writers_[level]->frames();
    if (Pairing(frame_layout, halvings_[level]).waiting(frames) == 0) continue;
    await_room(waiter);
    // On a fixed axis, the frame that did not come is there all the same, as fill.
    const Dims shape = stack_of(frame_layout, 1);
    const Metadata& metadata = frame_layout.metadata;
    copy_values(packed_at(place_of(level, frames), shape, metadata.type),
                repeated(metadata.fill.value().data(), shape.rank()), shape, metadata.type);
    halve_waiting(level, frame_layout.leading > 1 ? 2 : 1);
  }
}

void PyramidWriter::close(Waiter& waiter) {
  end_pairs(waiter);
  for (const auto& level_writer : level_writers_) level_writer->end(waiter);
  for (const auto& level_writer : level_writers_) level_writer->pipeline().await(waiter);
  for (const auto& level_writer : level_writers_) level_writer->leave();
}

void PyramidWriter::salvage(Waiter& waiter) {
  EncodePipeline& finest = level_writers_.front()->pipeline();
  try {
    finest.start_flush(LayerWrite::Kind::flush, false, waiter);
    finest.await(waiter);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
  }
}

}  // namespace headrace::streaming
