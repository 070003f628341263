#include "stream/level_writer.h"

#include "headrace/text.h"
#include "store/change_counter.h"
#include "stream/front_index.h"

namespace headrace::streaming {
namespace {

LevelStart start_of(std::shared_ptr<Store> store, Metadata metadata, int frame_axes,
                    bool in_place) {
  LevelStart start;
  start.moves_index = start.moved_index = in_place && !names_front_index(metadata);
  if (in_place) metadata.sharding = kFrontIndex;
  start.frame_layout =
      std::make_unique<FrameLayout>(std::move(store), std::move(metadata), frame_axes);
  return start;
}

bool grows_in_place(const FrameLayout& frame_layout) {
  return names_front_index(frame_layout.metadata) &&
         suits_front_index(*frame_layout.store, frame_layout.metadata);
}

}  // namespace

LevelStart LevelStart::anew(std::shared_ptr<Store> store, Metadata metadata, int frame_axes) {
  const bool in_place = suits_front_index(*store, metadata);
  LevelStart start = start_of(std::move(store), std::move(metadata), frame_axes, in_place);
  start.fresh = true;
  return start;
}

LevelStart LevelStart::after(std::shared_ptr<Store> store, Metadata metadata,
                             std::optional<int> frame_axes, Call& call) {
  const auto record = read_stream_record(*store, call);
  const Dims shape = metadata.grid.shape;
  const int axes = record ? record->frame_axes : frame_axes.value_or(shape.rank() - 1);
  if (axes < 0 || axes >= shape.rank() ||
      std::find(shape.begin() + 1, shape.end(), 0) != shape.end()) {
    fail(ErrorKind::invalid_argument, "{}: has the shape {}, which such frames cannot extend",
         store->name(), format_shape(shape.to_shape()));
  }
  const bool in_place = has_front_indexes(*store, metadata, call);
  if (metadata.sharding && store->folder() && !in_place) {
    call.log(LogLevel::info, fmt::format("{}: its shards cannot grow in place, so a flush copies "
                                         "the open ones",
                                         store->name()));
  }
  LevelStart start = start_of(std::move(store), std::move(metadata), axes, in_place);
  const std::int64_t step = start.frame_layout->step_frames;
  start.frames = record && record->frames / step == shape[0] ? record->frames : shape[0] * step;
  start.untidy = record.has_value();
  start.moved_index |= in_place && record && record->moved_index;
  return start;
}

void LevelStart::rewind(std::int64_t frame) {
  if (frame >= frames) return;
  frames = frame;
  untidy = true;
}

LevelWriter::LevelWriter(LevelStart start, const LevelPlan& level_plan, bool sync,
                         FrameCounters& counters, MemoryReservation& reservation, Call& call,
                         Call& opening)
    : frame_layout_(std::move(start.frame_layout)),
      sync_(sync),
      counters_(counters),
      call_(call),
      checkpoint_(*frame_layout_,
                  {.frame_axes = frame_layout_->grid().rank() - frame_layout_->leading,
                   .frames = start.frames,
                   .moved_index = start.moved_index},
                  sync, opening) {
  counters.taken = counters.written = counters.safe = start.frames;
  if (start.moves_index) name_index(*frame_layout_->store, true, sync, opening);
  if (start.untidy) {
    checkpoint_.claim_frames(start.frames, false, opening);
    sweep(opening);
  }
  const ObjectSinkOptions options = {start.frames, start.fresh, sync, level_plan.direct,
                                     level_plan.backlog};
  sink_ = (grows_in_place(*frame_layout_) ? live_shard_sink : whole_object_sink)(*frame_layout_,
                                                                                 options, call);
  pipeline_ = std::make_unique<EncodePipeline>(*frame_layout_, level_plan, *sink_, checkpoint_,
                                               counters, reservation, call, opening);
  // The unfinished layer may hold frames too many, or lie where the finished one belongs.
  if (start.fresh || (!start.untidy && !sink_->sets_aside())) return;
  const auto poll = [&] { opening.check(); };
  Waiter waiter = {poll};
  pipeline_->start_flush(LayerWrite::Kind::flush, true, waiter);
  pipeline_->await(waiter);
}

void LevelWriter::sweep(Call& call) {
  const FrameLayout& frame_layout = *frame_layout_;
  const auto doomed = [&](std::string_view key) {
    const std::string_view name = key.substr(key.rfind('/') + 1);
    if (key.starts_with(kStreamStaging)) return key != name && key != kStreamRecordKey;
    if (key == name && key.starts_with('.') && key.ends_with(".partial")) return true;
    const auto position =
        frame_layout.metadata.keys.position(key, frame_layout.grid().objects_along);
    return position && frame_layout.first_frame_of(*position) >= counters_.taken;
  };
  try {
    const ScopedChange changing;
    frame_layout.store->erase_folder("", doomed, call);
  } catch (const Error& error) {
    // Without the right to list, what is left lies beyond the shape until it is written over.
    if (error.kind() != ErrorKind::permission || !frame_layout.store->remote()) throw;
  }
}

void LevelWriter::end(Waiter& waiter) {
  if (!ended_) pipeline_->start_flush(LayerWrite::Kind::last, false, waiter);
  ended_ = true;
}

void LevelWriter::leave() {
  checkpoint_.check_owner(call_);
  if (grows_in_place(*frame_layout_))
    seal_shards(*frame_layout_->store, frame_layout_->metadata, sync_, call_);
  if (checkpoint_.record().moved_index) name_index(*frame_layout_->store, false, sync_, call_);
  checkpoint_.remove(call_);
}

}  // namespace headrace::streaming
