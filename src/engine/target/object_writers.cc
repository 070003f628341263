#include "engine/target/object_writers.h"

#include "runtime/timing.h"

namespace headrace {

ObjectWriters::OpenObject::OpenObject(const WriteTarget& target, const Dims& position,
                                      const DraftOptions& options, Call& call)
    : position(position),
      number(target.region.number(position)),
      writer(*target.region.store, *target.region.metadata, target.region.metadata->key(number),
             options, call) {
  if (target.sink != nullptr) band_.emplace(*target.sink, number, call);
  const ArrayRegion& region = target.region;
  const Box part = region.window.in_cell(region.all(), position, region.grid.shards);
  merges = target.keeps_old_values(part, region.grid.shards);
  covered_ = region.covers(part, position, region.grid.shards);
  chunks_left_ = region.window.count_cells(part, region.grid.chunks);
}

ObjectWriters::ObjectWriters(const WriteTarget& target, bool sync, Committer& committer, Call& call)
    : target_(target),
      options_{
          .staging = target.journal != nullptr ? std::string_view(target.journal->staging()) : "",
          .durable = sync,
          .keep_cached = stays_cached(target.region, target.journal),
          .uncontended = target.fresh},
      committer_(committer),
      call_(call) {
  const Box objects = target.region.objects(target.region.all());
  strides_ = c_strides(objects.shape());
  first_ = dot(objects.lo, strides_) - target.first_ordinal;
}

bool ObjectWriters::finished(const Dims& position) const {
  return target_.written ||
         (target_.journal != nullptr && target_.journal->earlier().contains(ordinal(position)));
}

bool ObjectWriters::finished(const Box& box) const {
  bool all = true;
  target_.region.window.for_each_cell(
      box, target_.region.grid.shards,
      [&](const Box& /*part*/, const Dims& object) { all = all && finished(object); });
  return all;
}

ObjectWriters::OpenObject& ObjectWriters::open(const Dims& position) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<OpenObject>& object = open_[target_.region.number(position)];
  if (!object) object = std::make_unique<OpenObject>(target_, position, options_, call_);
  return *object;
}

ObjectPointer ObjectWriters::old(OpenObject& object) {
  const std::scoped_lock lock(object.mutex_);
  if (object.old_) return object.old_;
  Store& store = *target_.region.store;
  try {
    object.old_ = open_object(store, *target_.region.metadata, object.number, {}, call_);
  } catch (const Error& error) {
    // A damaged shard is no obstacle if the job overwrites all of its values.
    if (error.kind() != ErrorKind::damaged || !object.covered_) throw;
    object.old_ = std::make_shared<StoredObject>();
    object.replaces_damaged_ = true;
  }
  return object.old_;
}

bool ObjectWriters::must_store(OpenObject& object) {
  Store& store = *target_.region.store;
  return object.merges && store.remote() && old(object)->object &&
         !store.write_safety("", call_).erasures;
}

void ObjectWriters::merge_with(const Dims& position, ObjectPointer held) {
  OpenObject& object = open(position);
  object.merges = true;
  object.old_ = std::move(held);
}

void ObjectWriters::unless_replaced(OpenObject& object, FunctionRef<void()> read) {
  try {
    if (!object.lost) read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::changed) throw;
    object.lost = true;
  }
}

void ObjectWriters::finish_chunks(OpenObject& object, std::int64_t chunks, Workspace& workspace) {
  if (object.chunks_left_.fetch_sub(chunks) > chunks) return;
  std::unique_lock lock(mutex_);
  const auto node = open_.extract(object.number);
  lock.unlock();
  finish(object, workspace);
}

void ObjectWriters::finish(OpenObject& object, Workspace& workspace) {
  const ScopedTimer timed(call_, Work::write);
  FinishedObject finished = {
      .number = object.number, .ordinal = ordinal(object.position), .key = object.writer.key()};
  if (object.band_) {
    finished.size = object.band_->size();
    return committer_.add(std::move(finished));
  }
  if (object.merges) {
    unless_replaced(object, [&] {
      finished.merged_with = old(object);
      const std::size_t size = merge_buffer_size(target_.region.desc());
      object.writer.keep_rest_of(*finished.merged_with,
                                 workspace.buffer(Workspace::Use::merge, size));
    });
    if (object.lost) return committer_.add_conflict(object.number);
    finished.erase = finished.merged_with->object != nullptr;
    if (target_.region.metadata->sharding && object.writer.empty() && must_store(object))
      object.writer.keep_even_if_empty();
    object.old_.reset();
    if (object.replaces_damaged_) {
      finished.merged_with.reset();
      finished.erase = true;
    }
  } else if (!target_.fresh) {
    const Dims& at = object.position;
    finished.erase = target_.occupancy.may_have_any(
        {at, each_axis(at.rank(), [&](int a) { return at[a] + 1; })});
  }
  finished.draft = object.writer.finish();
  finished.size = finished.draft ? object.writer.size() : 0;
  committer_.add(std::move(finished));
}

}  // namespace headrace
