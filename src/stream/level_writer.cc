#include "stream/level_writer.h"

#include "headrace/text.h"
#include "store/change_counter.h"
#include "stream/front_shard_index.h"

namespace headrace::streaming {
namespace {

LevelStartState make_level_start(std::shared_ptr<Store> store, Metadata metadata, int frame_axes,
                                 bool in_place) {
  LevelStartState start;
  start.must_declare_front_index = start.moved_index = in_place && !declares_front_index(metadata);
  if (in_place) metadata.sharding = kFrontIndex;
  start.layout = std::make_unique<FrameLayout>(std::move(store), std::move(metadata), frame_axes);
  return start;
}

bool grows_in_place(const FrameLayout& layout) {
  return declares_front_index(layout.metadata) &&
         supports_front_index(*layout.store, layout.metadata);
}

}  // namespace

LevelStartState LevelStartState::for_new_array(std::shared_ptr<Store> store, Metadata metadata,
                                               int frame_axes) {
  const bool in_place = supports_front_index(*store, metadata);
  LevelStartState start =
      make_level_start(std::move(store), std::move(metadata), frame_axes, in_place);
  start.is_new = true;
  return start;
}

LevelStartState LevelStartState::for_existing_array(std::shared_ptr<Store> store, Metadata metadata,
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
  LevelStartState start = make_level_start(std::move(store), std::move(metadata), axes, in_place);
  const std::int64_t frames_per_step = start.layout->frames_per_step;
  const bool record_is_current = record && record->frames / frames_per_step == shape[0];
  start.frames = record_is_current ? record->frames : shape[0] * frames_per_step;
  start.needs_cleanup = record.has_value();
  start.moved_index |= in_place && record && record->moved_index;
  return start;
}

void LevelStartState::rewind(std::int64_t frame) {
  if (frame >= frames) return;
  frames = frame;
  needs_cleanup = true;
}

LevelWriter::LevelWriter(LevelStartState start, const LevelPlan& plan, bool sync,
                         FrameCounters& counters, MemoryReservation& reservation, Call& call,
                         Call& open_call)
    : layout_(std::move(start.layout)),
      sync_(sync),
      counters_(counters),
      call_(call),
      checkpoint_(*layout_,
                  {.frame_axes = layout_->grid().rank() - layout_->leading_axes,
                   .frames = start.frames,
                   .moved_index = start.moved_index},
                  sync, open_call) {
  counters.taken = counters.written = counters.safe = start.frames;
  if (start.must_declare_front_index)
    declare_index_location(*layout_->store, /*in_front=*/true, sync, open_call);
  if (start.needs_cleanup) {
    checkpoint_.store_safe_frames(start.frames, /*include_partial_step=*/false, open_call);
    remove_leftovers(open_call);
  }
  const ObjectSinkOptions options = {.frames = start.frames,
                                     .is_new = start.is_new,
                                     .sync = sync,
                                     .direct = plan.direct,
                                     .max_pending_commits = plan.max_pending_commits};
  sink_ = grows_in_place(*layout_) ? make_live_shard_sink(*layout_, options, call)
                                   : make_whole_object_sink(*layout_, options, call);
  pipeline_ = std::make_unique<EncodePipeline>(*layout_, plan, *sink_, checkpoint_, counters,
                                               reservation, call, open_call);
  // Rewrite the incomplete layer. Its stored chunks may hold frames that were discarded, or may lie
  // where the complete chunks must go.
  if (start.is_new || (!start.needs_cleanup && !sink_->stores_partial_chunks_apart())) return;
  const auto poll = [&] { open_call.check(); };
  DeadlineWaiter waiter = {poll};
  pipeline_->start_flush(LayerWrite::Kind::flush, /*force=*/true, waiter);
  pipeline_->wait_until_published(waiter);
}

void LevelWriter::remove_leftovers(Call& call) {
  const FrameLayout& layout = *layout_;
  const auto is_leftover = [&](std::string_view key) {
    const std::string_view name = key.substr(key.rfind('/') + 1);
    if (key.starts_with(kStreamStaging)) return key != name && key != kStreamRecordKey;
    if (key == name && key.starts_with('.') && key.ends_with(".partial")) return true;
    const auto position = layout.metadata.keys.position(key, layout.grid().objects_along);
    return position && layout.first_frame_of(*position) >= counters_.taken;
  };
  try {
    const ScopedChange changing;
    layout.store->erase_folder("", is_leftover, call);
  } catch (const Error& error) {
    // Without permission to list a bucket, the leftovers stay. They lie beyond the shape until they
    // are overwritten.
    if (error.kind() != ErrorKind::permission || !layout.store->remote()) throw;
  }
}

void LevelWriter::start_last_flush(DeadlineWaiter& waiter) {
  if (!last_flush_started_) pipeline_->start_flush(LayerWrite::Kind::last, /*force=*/false, waiter);
  last_flush_started_ = true;
}

void LevelWriter::finish() {
  checkpoint_.check_owner(call_);
  if (grows_in_place(*layout_)) seal_shards(*layout_->store, layout_->metadata, sync_, call_);
  if (checkpoint_.record().moved_index)
    declare_index_location(*layout_->store, /*in_front=*/false, sync_, call_);
  checkpoint_.remove(call_);
}

}  // namespace headrace::streaming
