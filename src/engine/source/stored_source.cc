#include "engine/source/stored_source.h"

#include "format/n5/block.h"
#include "runtime/timing.h"
#include "store/key_lock.h"

namespace headrace {
namespace {

// A smaller remote chunk costs less whole than in the two requests that a part takes.
constexpr std::size_t kSmallRemoteChunk = 1 * kMiB;
// The most that is read ahead of one local chunk for one step. The system's own read-ahead serves
// the rest of so long a read.
constexpr std::uint64_t kMaxReadAhead = 2 * kMiB;

const Occupancy& unknown_occupancy() {
  static const Occupancy kUnknown;
  return kUnknown;
}

ObjectPointer evicted_after_use(const ObjectPointer& stored) {
  return {stored.get(), [stored](const StoredObject* /*same*/) { stored->object->drop_cached(); }};
}

}  // namespace

StoredSource::StoredSource(const ArrayRegion& region, const Occupancy& occupancy,
                           const ReadPlan& read_plan, std::size_t cached, Call& call,
                           ErrorHandler on_error)
    : region_(region),
      codecs_(region.metadata->codecs),
      head_(codecs_.traits().head + header_size(*region.metadata)),
      occupancy_(occupancy),
      read_plan_(read_plan),
      call_(call),
      on_error_(std::move(on_error)),
      decoder_(region),
      own_cache_(read_plan.shares_objects ? cached : 0) {}

StoredSource::StoredSource(const ArrayRegion& region, const ReadPlan& read_plan,
                           SharedObjects shared, const WantedBoxes* wanted_boxes, Call& call,
                           ErrorHandler on_error)
    : region_(region),
      codecs_(region.metadata->codecs),
      head_(codecs_.traits().head + header_size(*region.metadata)),
      occupancy_(unknown_occupancy()),
      read_plan_(read_plan),
      call_(call),
      on_error_(std::move(on_error)),
      decoder_(region, wanted_boxes),
      own_cache_(0),
      cache_(read_plan.shares_objects ? shared.cache : own_cache_),
      cache_id_(shared.array),
      owner_(std::move(shared.owner)) {
  if (shared.disk.cache != nullptr && region.store->remote())
    disk_.emplace(shared.disk, shared.origin, region, call);
}

bool StoredSource::may_hold(const Box& box) const {
  return !occupancy_.is_complete() || occupancy_.may_have_any(region_.objects(box));
}

Walk StoredSource::steps(const Box& tile) const {
  return may_hold(tile) ? Walk(tile, region_.window, read_plan_.steps) : Walk::whole(tile);
}

Walk StoredSource::stored_steps(const Box& tile) const {
  return {tile, region_.window, read_plan_.steps, [this](const Box& box) { return may_hold(box); }};
}

bool StoredSource::with_array(const Box& step, PrefetchBuffer* fetched, ArrayVisitor visit) {
  visit(*this, {region_, step}, fetched);
  return true;
}

void StoredSource::naming_errors(const Dims& chunk, FunctionRef<void()> decode) const {
  name_decode_errors([&] { return region_.object_name(region_.grid.object_of(chunk)); }, decode);
}

void StoredSource::place(const Box& part, const Dims& chunk, const ChunkInput& input,
                         Receiver& receiver, Workspace& workspace) const {
  naming_errors(chunk, [&] {
    decoder_.place(part, chunk, input.encoding(codecs_), input, receiver, workspace);
  });
}

void StoredSource::read(const Box& step, PrefetchBuffer* fetched, Receiver& receiver,
                        Workspace& workspace) {
  const bool at_once = fetched == nullptr && reads_at_once(step);
  const auto stored = [&](const Box& part, const Dims& chunk, const ChunkInput& input) {
    if (!at_once || input.size() > codecs_.max_encoded())
      return place(part, chunk, input, receiver, workspace);
    const MemoryInput whole(input.view({0, input.size()}, workspace));
    naming_errors(chunk, [&] {
      decoder_.place(part, chunk, input.encoding(codecs_), whole, receiver, workspace);
    });
  };
  const auto absent = [&](const Box& box) { receiver.absent(box); };
  const auto unreadable = [&](const Box& box) { receiver.unreadable(box); };
  for_each_chunk(step, fetched, {stored, absent, unreadable, at_once}, workspace);
}

// Whether each chunk of the step takes one read, where its codec would make one for each block.
// That is so if the step wants all of them, and the codec's buffer for a block can hold a chunk.
bool StoredSource::reads_at_once(const Box& step) const {
  const Dims& chunks = region_.grid.chunks;
  return codecs_.traits().can_decode_part && codecs_.traits().grain == codecs_.size() &&
         !decoder_.has_wanted_boxes() &&
         step.volume() / chunks.product() == region_.window.count_cells(step, chunks);
}

bool StoredSource::open_if_cached(const Dims& chunk, PrefetchBuffer& fetched) {
  if (!disk_ || !disk_->has_any_version(chunk)) return false;
  // A chunk inside a file opens without a request, and only a read shows that the file is the same.
  open(region_.grid.object_of(chunk), 1, fetched);
  return true;
}

void StoredSource::validate_cached(const Box& step) {
  const Dims first = region_.window.cells(step, region_.grid.chunks).lo;
  if (!disk_ || disk_->has(first, nullptr)) return;
  std::array<std::byte, 1> first_byte;
  PrefetchBuffer fetched;
  fetched.use(first_byte);
  if (open_if_cached(first, fetched)) disk_->has(first, fetched.object.get());
}

bool StoredSource::read_cached(const Box& step, Receiver& receiver, Workspace& workspace) {
  if (!disk_) return false;
  const Grid& grid = region_.grid;
  // A remote step lies within one object.
  const ObjectPointer object =
      cache_.find(cache_key(grid.object_of(region_.window.cells(step, grid.chunks).lo)));
  const auto stored = [&](const Box& part, const Dims& chunk, const ChunkInput& input) {
    place(part, chunk, input, receiver, workspace);
  };
  const auto absent = [&](const Box& box) { receiver.absent(box); };
  bool all = true;
  region_.window.for_each_cell(step, grid.chunks, [&](const Box& part, const Dims& chunk) {
    if (object && !object->find(grid.slot_of(chunk))) return absent(part);
    all = all && visit_cached(part, chunk, object, {stored, absent, absent}, workspace);
  });
  return all;
}

bool StoredSource::visit_cached(const Box& part, const Dims& chunk, const ObjectPointer& object,
                                const ChunkVisitor& visitor, Workspace& workspace) {
  PrefetchBuffer cached;
  cached.object = disk_->open(chunk, object.get(), [&] {
    PrefetchBuffer opened;
    if (!object) open(region_.grid.object_of(chunk), 0, opened);
    return object ? object : opened.object;
  });
  if (!cached.object) return false;
  const std::uint64_t size = cached.object->object->size();
  cached.use(workspace.buffer(Workspace::Use::head, head_));
  cached.load({0, size}, call_);
  visitor.stored(part, chunk, ChunkInput(cached, {0, size}));
  return true;
}

void StoredSource::for_each_chunk(const Box& step, PrefetchBuffer* fetched,
                                  const ChunkVisitor& visitor, Workspace& workspace) {
  if (!may_hold(step)) return visitor.absent(step);
  region_.window.for_each_cell(step, region_.grid.shards, [&](const Box& box, const Dims& object) {
    try {
      if (fetched != nullptr) {
        if (fetched->error) std::rethrow_exception(fetched->error);
        return visit_object(box, *fetched, visitor, workspace);
      }
      if (!may_hold(box)) return visitor.absent(box);
      PrefetchBuffer local;
      local.use(workspace.buffer(Workspace::Use::head, visitor.takes_whole ? 0 : head_));
      open(region_.number(object), local.unused().size(), local);
      visit_object(box, local, visitor, workspace);
    } catch (const Error& error) {
      if (!on_error_ || error.kind() == ErrorKind::interrupted ||
          !on_error_(region_.number(object), error)) {
        throw;
      }
      visitor.unreadable(box);
    }
  });
}

ObjectCache::Key StoredSource::cache_key(std::int64_t number) const {
  return {reinterpret_cast<std::uintptr_t>(cache_id_), number};
}

void StoredSource::open(std::int64_t number, std::size_t head, PrefetchBuffer& fetched,
                        bool whole_shard) {
  const ScopedTimer timed(call_, Work::storage);
  fetched.object = cache_.get(cache_key(number), [&] {
    ObjectPointer opened;
    ByteRange read;
    if (whole_shard) {
      std::tie(opened, read) =
          open_shard(*region_.store, *region_.metadata, number, fetched.unused(), call_);
    } else {
      opened = open_object(*region_.store, *region_.metadata, number,
                           {.head = fetched.unused().first(head)}, call_);
      if (opened->object && !opened->index)
        read.size = std::min<std::uint64_t>(head, opened->object->size());
    }
    note_opened(number, *opened);
    fetched.note(read);
    if (region_.evicts && opened->object) opened = evicted_after_use(opened);
    if (!owner_) return opened;
    // The members of a pair are destroyed in reverse order, so the object goes before its store.
    const auto both =
        std::make_shared<std::pair<std::shared_ptr<const void>, ObjectPointer>>(owner_, opened);
    return ObjectPointer(both, opened.get());
  });
  if (observer_) observer_(number, *fetched.object);
}

void StoredSource::note_opened(std::int64_t number, const StoredObject& stored) {
  const auto dates = stored.object ? stored.object->dates() : std::nullopt;
  const std::int64_t date = dates ? dates->modified : INT64_MAX;
  for (std::int64_t known = newest_date_;
       known < date && !newest_date_.compare_exchange_weak(known, date);) {
  }
  // Check now, because other sources will take the object from the shared cache without a check.
  if (&cache_ != &own_cache_) require_same_array();
  if (stored.object) return;
  if (region_.metadata->requires_objects)
    fail(ErrorKind::not_found, "{}: is missing", region_.object_name(number));
  saw_absent_object_ = true;
  // A locator may list more than there is.
  if (region_.metadata->locator) return;
  const Dims own = unravel(number, region_.metadata->grid.objects_along);
  if (occupancy_.is_stored(region_.with_job_axes(own, 0))) {
    fail(ErrorKind::changed,
         "{}: was listed, but is missing. If something has just changed the array, try again.",
         region_.object_name(number));
  }
}

void StoredSource::require_same_array() {
  const std::int64_t newest = newest_date_.exchange(INT64_MIN);
  const MetadataWatch* const watch = region_.metadata->watch.get();
  if (watch != nullptr && newest != INT64_MIN &&
      !watch->predates_last_check(newest, *region_.store, call_))
    region_.require_current(call_);
}

void StoredSource::visit_object(const Box& box, PrefetchBuffer& fetched,
                                const ChunkVisitor& visitor, Workspace& workspace) {
  if (!fetched.object->object) return visitor.absent(box);
  region_.window.for_each_cell(box, region_.grid.chunks, [&](const Box& part, const Dims& chunk) {
    const auto range = fetched.object->find(region_.grid.slot_of(chunk));
    if (!range) return visitor.absent(part);
    if (disk_ && !fetched.find(*range) &&
        visit_cached(part, chunk, fetched.object, visitor, workspace)) {
      return;
    }
    // Without a prefetch, read the chunk's head, unless opening the object has done that.
    if (!fetched.read_ahead && (fetched.object->index || !fetched.find({0, 1}))) {
      fetched.forget();
      fetched.load({range->offset, std::min<std::uint64_t>(range->size, fetched.unused().size())},
                   call_);
    }
    visitor.stored(part, chunk, ChunkInput(fetched, *range));
  });
}

void StoredSource::fetch(const Box& step, PrefetchBuffer& fetched, MemoryReservation& reservation) {
  if (!may_hold(step)) return;
  try {
    fetched.use(Buffer(read_plan_.fetch_size, reservation));
    fetch_chunks(step, fetched, reservation);
    fetched.read_ahead = true;
  } catch (const Error&) {
    fetched.error = std::current_exception();
  }
}

// Whether to fetch all of a chunk: if it is small, or `part` spans over three quarters of it.
bool StoredSource::wants_whole(const Box& part, const Dims& chunk) const {
  if (read_plan_.whole_chunks || codecs_.size() <= kSmallRemoteChunk) return true;
  std::size_t wanted_span = 0;
  decoder_.with_wanted_ranges(part, chunk, {codecs_}, [&](const WantedRanges& wanted) {
    wanted_span = wanted.end - wanted.next(0);
  });
  return 4 * wanted_span > 3 * codecs_.size();
}

// Reads the head of a stored chunk, and visits the ranges of its object that `part` needs.
void StoredSource::for_each_wanted_range(const Box& part, const Dims& chunk,
                                         PrefetchBuffer& fetched, RangeVisitor visit,
                                         Workspace& workspace) const {
  const ByteRange range = *fetched.object->find(region_.grid.slot_of(chunk));
  fetched.load({range.offset, std::min<std::uint64_t>(range.size, codecs_.traits().head)},
               workspace.call());
  const auto in_object = [&](ByteRange inner) { visit({range.offset + inner.offset, inner.size}); };
  const ChunkInput input(fetched, range);
  const ChunkEncoding encoding = input.encoding(codecs_);
  decoder_.with_wanted_ranges(part, chunk, encoding, [&](const WantedRanges& wanted) {
    naming_errors(chunk, [&] { encoding.codecs.ranges(input, wanted, in_object, workspace); });
  });
}

// A job that evicts its objects would evict them before it reads them. An archive's entries do not
// implement read_ahead(), and reading the head of one may inflate all of it.
bool StoredSource::reads_ahead() const {
  return !fetches() && !region_.evicts && !region_.store->read_only();
}

void StoredSource::read_ahead(const Box& step, RecentChunks& recent, Workspace& workspace) {
  if (!may_hold(step)) return;
  const Grid& grid = region_.grid;
  const void* const array = cache_id_ != nullptr ? cache_id_ : this;
  PrefetchBuffer opened;
  std::int64_t object = -1;
  region_.window.for_each_cell(step, grid.chunks, [&](const Box& part, const Dims& chunk) {
    const auto number =
        static_cast<std::uint64_t>(grid.object_of(chunk)) * grid.slots() + grid.slot_of(chunk);
    if (recent.contains(array, number) || !may_hold(part)) return;
    opened.forget();
    if (grid.object_of(chunk) != object) {
      object = grid.object_of(chunk);
      open(object, 0, opened);
    }
    const auto range = opened.object->find(grid.slot_of(chunk));
    if (!range) return;
    std::uint64_t left = kMaxReadAhead;
    const auto read = [&](ByteRange wanted) {
      wanted.size = std::min(wanted.size, left);
      if (wanted.size > 0) opened.object->object->read_ahead(wanted);
      left -= wanted.size;
    };
    // One long read is faster than the several short ones that the tiles would make.
    if (range->size <= kMaxReadAhead && job_wants_most_of(chunk)) {
      recent.insert(array, number);
      return read(*range);
    }
    opened.use(workspace.buffer(Workspace::Use::head, head_));
    for_each_wanted_range(part, chunk, opened, read, workspace);
  });
}

bool StoredSource::job_wants_most_of(const Dims& chunk) const {
  const Grid& grid = region_.grid;
  return 2 * region_.window.in_cell(region_.all(), chunk, grid.chunks).volume() >
         grid.box_of(chunk).volume();
}

// Whether the step wants all of every chunk that its shard has, which then come with the index.
bool StoredSource::wants_whole_shard(const Box& step) const {
  if (!region_.metadata->sharding) return false;
  const Grid& grid = region_.grid;
  const Box chunks = region_.window.cells(step, grid.chunks);
  for (int axis = 0; axis < grid.rank(); ++axis) {
    const bool reaches_end = chunks.hi[axis] % grid.slots_along[axis] == 0 ||
                             chunks.hi[axis] * grid.chunks[axis] >= grid.shape[axis];
    if (chunks.lo[axis] % grid.slots_along[axis] != 0 || !reaches_end ||
        region_.window.step[axis] > grid.chunks[axis]) {
      return false;
    }
  }
  bool all = true;
  region_.window.for_each_cell(step, grid.chunks, [&](const Box& part, const Dims& chunk) {
    all = all && wants_whole(part, chunk);
  });
  return all;
}

bool StoredSource::keep_on_disk(const Dims& chunk, PrefetchBuffer& fetched) const {
  const ByteRange range = *fetched.object->find(region_.grid.slot_of(chunk));
  return disk_->insert(chunk, *fetched.object, [&](std::uint64_t offset) {
    const ByteRange piece = {range.offset + offset,
                             std::min<std::uint64_t>(range.size - offset, read_plan_.fetch_size)};
    if (!fetched.find(piece)) {
      fetched.forget();
      fetched.load(piece, call_);
    }
    return *fetched.find(piece);
  });
}

void StoredSource::fetch_chunks(const Box& step, PrefetchBuffer& fetched,
                                MemoryReservation& reservation) {
  const Grid& grid = region_.grid;
  // A remote step lies within one object.
  const Dims first = region_.window.cells(step, grid.chunks).lo;
  // Steps that want the same chunk take turns, so that all but the first find it on the disk.
  std::optional<KeyLock> turn;
  if (disk_) turn.emplace("disk cache", disk_->name_of(first), call_);
  if (!open_if_cached(first, fetched)) {
    const bool read_on_open = !region_.metadata->sharding && wants_whole(step, first);
    open(grid.object_of(first),
         read_on_open ? fetched.unused().size() : std::min(head_, fetched.unused().size()), fetched,
         wants_whole_shard(step));
  }

  Workspace workspace(reservation, call_);
  std::vector<ByteRange> ranges;
  std::vector<Shape> to_keep;
  region_.window.for_each_cell(step, grid.chunks, [&](const Box& part, const Dims& chunk) {
    const auto range = fetched.object->find(grid.slot_of(chunk));
    if (!range || (disk_ && disk_->has(chunk, fetched.object.get()))) return;
    if (wants_whole(part, chunk)) {
      if (disk_) to_keep.push_back(chunk.to_shape());
      return ranges.push_back(*range);
    }
    // A large chunk is fetched whole only if the disk cache takes it.
    if (disk_ && keep_on_disk(chunk, fetched)) return;
    turn.reset();
    for_each_wanted_range(
        part, chunk, fetched, [&](ByteRange wanted) { ranges.push_back(wanted); }, workspace);
  });
  fetched.load(std::move(ranges), call_);
  for (const Shape& chunk : to_keep) keep_on_disk(Dims(chunk), fetched);
}

}  // namespace headrace
