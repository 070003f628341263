#include "stream/level_writer.h"

#include "headrace/text.h"
#include "store/change_counter.h"
#include "stream/front_index.h"

namespace headrace {
namespace {

TrackStart start_of(std::shared_ptr<Store> store, Metadata metadata, int frame_axes,
                    bool in_place) {
  TrackStart start;
  start.moves_index = start.moved_index = in_place && !names_front_index(metadata);
  if (in_place) metadata.sharding = kFrontIndex;
  start.course = std::make_unique<Course>(std::move(store), std::move(metadata), frame_axes);
  return start;
}

bool grows_in_place(const Course& course) {
  return names_front_index(course.metadata) && suits_front_index(*course.store, course.metadata);
}

}  // namespace

TrackStart TrackStart::anew(std::shared_ptr<Store> store, Metadata metadata, int frame_axes) {
  const bool in_place = suits_front_index(*store, metadata);
  TrackStart start = start_of(std::move(store), std::move(metadata), frame_axes, in_place);
  start.fresh = true;
  return start;
}

TrackStart TrackStart::after(std::shared_ptr<Store> store, Metadata metadata,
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
  TrackStart start = start_of(std::move(store), std::move(metadata), axes, in_place);
  const std::int64_t step = start.course->step_frames;
  start.frames = record && record->frames / step == shape[0] ? record->frames : shape[0] * step;
  start.untidy = record.has_value();
  start.moved_index |= in_place && record && record->moved_index;
  return start;
}

void TrackStart::rewind(std::int64_t frame) {
  if (frame >= frames) return;
  frames = frame;
  untidy = true;
}

Track::Track(TrackStart start, const Provisions& provisions, bool sync, FrameTally& tally,
             Allowance& allowance, Call& call, Call& opening)
    : course_(std::move(start.course)),
      sync_(sync),
      tally_(tally),
      call_(call),
      ledger_(*course_,
              {.frame_axes = course_->grid().rank() - course_->leading,
               .frames = start.frames,
               .moved_index = start.moved_index},
              sync, opening) {
  tally.taken = tally.written = tally.safe = start.frames;
  if (start.moves_index) name_index(*course_->store, true, sync, opening);
  if (start.untidy) {
    ledger_.claim_frames(start.frames, false, opening);
    sweep(opening);
  }
  const OutletOptions options = {start.frames, start.fresh, sync, provisions.direct,
                                 provisions.backlog};
  outlet_ = (grows_in_place(*course_) ? live_shards : whole_objects)(*course_, options, call);
  conveyor_ = std::make_unique<Conveyor>(*course_, provisions, *outlet_, ledger_, tally, allowance,
                                         call, opening);
  // The unfinished layer may hold frames too many, or lie where the finished one belongs.
  if (start.fresh || (!start.untidy && !outlet_->sets_aside())) return;
  const auto poll = [&] { opening.check(); };
  Vigil vigil = {poll};
  conveyor_->start_flush(Stage::Kind::flush, true, vigil);
  conveyor_->await(vigil);
}

void Track::sweep(Call& call) {
  const Course& course = *course_;
  const auto doomed = [&](std::string_view key) {
    const std::string_view name = key.substr(key.rfind('/') + 1);
    if (key.starts_with(kStreamStaging)) return key != name && key != kStreamRecordKey;
    if (key == name && key.starts_with('.') && key.ends_with(".partial")) return true;
    const auto position = course.metadata.keys.position(key, course.grid().objects_along);
    return position && course.first_frame_of(*position) >= tally_.taken;
  };
  try {
    const Changing changing;
    course.store->erase_folder("", doomed, call);
  } catch (const Error& error) {
    // Without the right to list, what is left lies beyond the shape until it is written over.
    if (error.kind() != ErrorKind::permission || !course.store->remote()) throw;
  }
}

void Track::end(Vigil& vigil) {
  if (!ended_) conveyor_->start_flush(Stage::Kind::last, false, vigil);
  ended_ = true;
}

void Track::leave() {
  ledger_.check_owner(call_);
  if (grows_in_place(*course_)) seal_shards(*course_->store, course_->metadata, sync_, call_);
  if (ledger_.record().moved_index) name_index(*course_->store, false, sync_, call_);
  ledger_.remove(call_);
}

}  // namespace headrace
