#include "stream/level_writer.h"

#include "format/node.h"
#include "headrace/text.h"
#include "store/change_counter.h"
#include "stream/front_shard_index.h"

namespace headrace::streaming {
namespace {

LevelStartState make_level_start(LevelArrays arrays, Metadata metadata, const AxisOrder& order,
                                 bool in_place) {
  LevelStartState start;
  start.must_declare_front_index = start.moved_index = in_place && !declares_front_index(metadata);
  if (in_place) metadata.sharding = kFrontIndex;
  start.layout = std::make_unique<FrameLayout>(std::move(arrays), metadata, order);
  return start;
}

// Describes what the arrays of a level must have in common. A stream that was killed may have
// changed the length and the place of the index in only some of them.
std::string shared_layout(Metadata metadata, std::optional<int> growing_axis, bool was_killed) {
  metadata.attributes = "{}";
  if (was_killed && growing_axis) metadata.grid.shape[*growing_axis] = 0;
  if (was_killed && metadata.sharding) metadata.sharding = kFrontIndex;
  return metadata_text(metadata);
}

bool grows_in_place(const FrameLayout& layout) {
  return declares_front_index(layout.stored) && supports_front_index(*layout.store, layout.stored);
}

}  // namespace

LevelStartState LevelStartState::for_new_arrays(LevelArrays arrays, Metadata metadata,
                                                const AxisOrder& order) {
  const bool in_place = supports_front_index(arrays[0], metadata);
  LevelStartState start = make_level_start(std::move(arrays), std::move(metadata), order, in_place);
  start.is_new = true;
  return start;
}

LevelStartState LevelStartState::for_existing_arrays(LevelArrays arrays, Metadata metadata,
                                                     const AxisOrder& order, Call& call) {
  Store& first = arrays[0];
  const auto record = read_stream_record(first, call);
  const auto layout_of = [&](const Metadata& one) {
    return shared_layout(one, order.growing_axis, record.has_value());
  };
  const std::string first_layout = arrays.size() > 1 ? layout_of(metadata) : "";
  std::atomic<bool> in_place = true;
  arrays.for_each(call, [&](std::size_t array) {
    const auto own = array == 0 ? metadata : read_metadata(arrays[array], call);
    if (!own) fail(ErrorKind::not_found, "{}: this array is missing", arrays[array].name());
    if (array > 0 && layout_of(*own) != first_layout) {
      fail(ErrorKind::invalid_argument,
           "{}: has another shape or layout than {}, so they cannot grow together",
           arrays[array].name(), first.name());
    }
    if (!has_front_indexes(arrays[array], *own, call)) in_place = false;
  });
  if (metadata.sharding && first.folder() && !in_place) {
    call.log(LogLevel::info, fmt::format("{}: its shards cannot grow in place, so a flush copies "
                                         "the open ones",
                                         first.name()));
  }
  const Dims shape = metadata.grid.shape;
  LevelStartState start = make_level_start(std::move(arrays), std::move(metadata), order, in_place);
  start.frames = count_safe_frames(*start.layout, shape, record);
  start.needs_cleanup = record.has_value();
  const bool index_was_moved = in_place && record && record->moved_index;
  start.moved_index |= index_was_moved;
  start.must_declare_front_index |= index_was_moved && start.layout->arrays.size() > 1;
  return start;
}

void LevelStartState::rewind(std::int64_t frame) {
  if (frame >= frames) return;
  frames = frame;
  needs_cleanup = true;
}

LevelWriter::LevelWriter(LevelStartState start, const LevelPlan& plan, bool sync,
                         FrameCounters& counters, FrameMetadataLog* frame_metadata,
                         SpareMemory& memory, Call& call, Call& open_call)
    : layout_(std::move(start.layout)),
      sync_(sync),
      counters_(counters),
      call_(call),
      checkpoint_(*layout_,
                  {.frame_axes = layout_->grid().rank() - layout_->leading_axes,
                   .frames = start.frames,
                   .moved_index = start.moved_index},
                  start.needs_cleanup ? std::nullopt
                                      : std::optional(start.frames / layout_->frames_per_step),
                  frame_metadata, sync, open_call) {
  const LevelArrays& arrays = layout_->arrays;
  counters.taken = counters.written = counters.safe = start.frames;
  if (start.must_declare_front_index) {
    arrays.for_each(open_call, [&](std::size_t array) {
      declare_index_location(arrays[array], /*in_front=*/true, sync, open_call);
    });
  }
  if (frame_metadata != nullptr && !start.is_new) frame_metadata->resume(start.frames, open_call);
  if (start.needs_cleanup) {
    checkpoint_.store_safe_frames(start.frames, /*include_partial_step=*/false, open_call);
    arrays.for_each(open_call, [&](std::size_t array) { remove_leftovers(array, open_call); });
  }
  const ObjectSinkOptions options = {.frames = start.frames,
                                     .is_new = start.is_new,
                                     .sync = sync,
                                     .direct = plan.direct,
                                     .max_pending_commits = plan.max_pending_commits};
  sink_ = grows_in_place(*layout_) ? make_live_shard_sink(*layout_, options, call)
                                   : make_whole_object_sink(*layout_, options, call);
  pipeline_ = std::make_unique<EncodePipeline>(*layout_, plan, *sink_, checkpoint_, counters,
                                               memory, call, open_call);
  // Rewrite the incomplete layer. Its stored chunks may hold frames that were discarded, or may lie
  // where the complete chunks must go.
  if (start.is_new || (!start.needs_cleanup && !sink_->stores_partial_chunks_apart())) return;
  const auto poll = [&] { open_call.check(); };
  DeadlineWaiter waiter = {poll};
  pipeline_->start_flush(LayerWrite::Kind::flush, /*force=*/true, waiter);
  pipeline_->wait_until_published(waiter);
}

void LevelWriter::remove_leftovers(std::size_t array, Call& call) const {
  const FrameLayout& layout = *layout_;
  const auto is_leftover = [&](std::string_view key) {
    const std::string_view name = key.substr(key.rfind('/') + 1);
    if (key.starts_with(kStreamStaging)) return key != name && key != kStreamRecordKey;
    if (key == name && key.starts_with('.') && key.ends_with(".partial")) return true;
    const auto position = layout.object_at(array, key);
    return position && layout.first_frame_of(*position) >= counters_.taken;
  };
  try {
    const ScopedChange changing;
    layout.arrays[array].erase_folder("", is_leftover, call);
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
  const LevelArrays& arrays = layout_->arrays;
  if (grows_in_place(*layout_)) {
    arrays.for_each(call_, [&](std::size_t array) {
      seal_shards(arrays[array], layout_->stored, sync_, call_);
      if (checkpoint_.record().moved_index)
        declare_index_location(arrays[array], /*in_front=*/false, sync_, call_);
    });
  }
  checkpoint_.remove(call_);
}

}  // namespace headrace::streaming
