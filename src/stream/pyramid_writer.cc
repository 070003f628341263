#include "stream/pyramid_writer.h"

#include "stream/frame_reader.h"

namespace headrace {
namespace {

// How the frames of one level go into those of the next.
class Pairing {
 public:
  Pairing(const Course& finer, const Halving& halving)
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

Dims stack_of(const Course& course, std::int64_t frames) {
  Dims shape(course.frame_shape());
  shape.insert(0, frames);
  return shape;
}

}  // namespace

void Cascade::align(std::vector<TrackStart>& starts, const std::vector<Halving>& halvings) {
  for (std::size_t level = 0; level < halvings.size(); ++level) {
    const TrackStart& finer = starts[level];
    starts[level + 1].rewind(Pairing(*finer.course, halvings[level]).coarser(finer.frames));
  }
}

Cascade::Cascade(std::vector<std::unique_ptr<Track>> tracks, std::vector<Halving> halvings,
                 Allowance& allowance, Call& opening)
    : tracks_(std::move(tracks)), halvings_(std::move(halvings)) {
  if (halvings_.empty()) return;
  for (const auto& track : tracks_)
    waiting_.emplace_back(2 * track->course().frame_size, allowance);
  Workspace workspace(allowance, opening);
  for (std::size_t level = halvings_.size(); level-- > 0;)
    catch_up(level, tracks_[level]->frames(), workspace);
}

void Cascade::catch_up(std::size_t level, std::int64_t end, Workspace& workspace) {
  const Course& course = tracks_[level]->course();
  const auto poll = [&] { workspace.call().check(); };
  Vigil vigil = {poll};
  StoredFrames stored(course, workspace);
  const std::int64_t first = Pairing(course, halvings_[level]).finer(tracks_[level + 1]->frames());
  for (std::int64_t frame = first; frame < end; ++frame) {
    await_room(vigil);
    course.for_each_box(frame, frame + 1,
                        [&](const Box& box) { stored.read(box, place_of(level, frame)); });
    pass_on(level, frame);
  }
}

bool Cascade::await_room(Vigil& vigil) {
  return std::ranges::all_of(tracks_,
                             [&](auto& track) { return track->conveyor().room(vigil) > 0; });
}

std::int64_t Cascade::take(const Values& frames, std::int64_t count, Vigil& vigil) {
  Track& finest = *tracks_.front();
  if (halvings_.empty()) {
    count = std::min(count, finest.conveyor().room(vigil));
    if (count > 0) finest.conveyor().put(frames, count);
    return count;
  }
  if (!await_room(vigil)) return 0;
  const Course& course = finest.course();
  const std::int64_t frame = finest.frames();
  const Dims shape = stack_of(course, 1);
  std::byte* const place = place_of(0, frame);
  copy_values(packed_at(place, shape, course.metadata.type), frames, shape, course.metadata.type);
  finest.conveyor().put(packed_at<const std::byte>(place, shape, course.metadata.type), 1);
  pass_on(0, frame);
  return 1;
}

std::byte* Cascade::place_of(std::size_t level, std::int64_t frame) const {
  const Course& course = tracks_[level]->course();
  const std::int64_t before =
      level < halvings_.size() ? Pairing(course, halvings_[level]).waiting(frame) : 0;
  return waiting_[level].data() + before * course.frame_size;
}

void Cascade::pass_on(std::size_t level, std::int64_t frame) {
  if (level == halvings_.size()) return;
  const Pairing pairing(tracks_[level]->course(), halvings_[level]);
  if (pairing.waiting(frame + 1) == 0) halve_waiting(level, pairing.waiting(frame) + 1);
}

void Cascade::halve_waiting(std::size_t level, std::int64_t count) {
  const Course& finer = tracks_[level]->course();
  const DataType& type = finer.metadata.type;
  const Dims shape = stack_of(finer, count);
  const Halving halving = {
      each_axis(shape.rank(),
                [&](int a) { return halvings_[level].factors[finer.leading - 1 + a]; }),
      halvings_[level].rule};
  const Dims halved = halving.halved(shape);
  Track& coarser = *tracks_[level + 1];
  const std::int64_t frame = coarser.frames();
  std::byte* const place = place_of(level + 1, frame);
  halve(packed_at(place, halved, type),
        packed_at<const std::byte>(waiting_[level].data(), shape, type), shape, halving, type);
  coarser.conveyor().put(packed_at<const std::byte>(place, halved, type), 1);
  pass_on(level + 1, frame);
}

void Cascade::flush(Vigil& vigil) {
  for (const auto& track : tracks_) track->conveyor().start_flush(Stage::Kind::flush, false, vigil);
  for (const auto& track : tracks_) track->conveyor().await(vigil);
}

void Cascade::end_pairs(Vigil& vigil) {
  for (; levels_ended_ < halvings_.size(); ++levels_ended_) {
    const std::size_t level = levels_ended_;
    const Course& course = tracks_[level]->course();
    const std::int64_t frames = tracks_[level]->frames();
    if (Pairing(course, halvings_[level]).waiting(frames) == 0) continue;
    await_room(vigil);
    // On a fixed axis, the frame that did not come is there all the same, as fill.
    const Dims shape = stack_of(course, 1);
    const Metadata& metadata = course.metadata;
    copy_values(packed_at(place_of(level, frames), shape, metadata.type),
                repeated(metadata.fill.value().data(), shape.rank()), shape, metadata.type);
    halve_waiting(level, course.leading > 1 ? 2 : 1);
  }
}

void Cascade::close(Vigil& vigil) {
  end_pairs(vigil);
  for (const auto& track : tracks_) track->end(vigil);
  for (const auto& track : tracks_) track->conveyor().await(vigil);
  for (const auto& track : tracks_) track->leave();
}

void Cascade::salvage(Vigil& vigil) {
  Conveyor& finest = tracks_.front()->conveyor();
  try {
    finest.start_flush(Stage::Kind::flush, false, vigil);
    finest.await(vigil);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
  }
}

}  // namespace headrace
