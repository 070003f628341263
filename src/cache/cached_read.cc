#include "cache/cached_read.h"

#include <map>

#include "cache/chunk_cache.h"
#include "cache/shard_index_cache.h"
#include "engine/source/object_listing.h"
#include "engine/view/leaf_walk.h"

namespace headrace {
namespace {

// Under a smaller limit, a job needs all of it.
constexpr std::uint64_t kMinLimitForCaching = 64 * kMiB;
// Larger reads are faster through the planner and its workers, and would flush the cache.
constexpr std::size_t kMaxCachedRead = 16 * kMiB;
constexpr std::size_t kMaxChunksPerCachedRead = 512;
// Of a larger chunk that can be decoded in part, only the part that was read is kept.
constexpr std::size_t kMaxChunkCachedWhole = 1 * kMiB;

bool is_cacheable(const ArrayRegion& region, const JobGroup& jobs) {
  const RunOptions& options = jobs.call().options();
  const Metadata& metadata = *region.metadata;
  // The operating system already caches uncompressed local data. Format::npy is left out because
  // its values, in a file or from a function, change in place and not through a key.
  const bool decodes_or_waits = region.store->remote() || !metadata.codecs.codecs().empty();
  return !options.memory && !options.whole_process && !options.progress &&
         jobs.limits().memory() >= kMinLimitForCaching && decodes_or_waits &&
         !metadata.type.variable() && metadata.format != Format::npy;
}

// Takes the values of a region without steps into the entries, one for each of its chunks.
class EntryFiller final : public Receiver {
 public:
  EntryFiller(const ArrayRegion& region, std::span<ChunkCache::Entry* const> entries)
      : region_(region) {
    for (ChunkCache::Entry* entry : entries) entries_[{entry->key.object, entry->key.slot}] = entry;
  }

  void put(const Box& box, const Values& values) override {
    const Grid& grid = region_.grid;
    const DataType& type = region_.metadata->type;
    region_.window.for_each_cell(box, grid.chunks, [&](const Box& part, const Dims& chunk) {
      const ChunkCache::Entry& entry = *entries_.at({grid.object_of(chunk), grid.slot_of(chunk)});
      const Box& held = entry.key.box;
      MutableValues to = {.planes = {entry.values.data()},
                          .strides = c_strides(held.shape(), static_cast<std::int64_t>(type.size))};
      to.offset = dot(region_.window.start, to.strides) + dot(part.lo, to.strides) -
                  dot(held.lo, to.strides);
      Values from = values;
      from.offset += dot(part.lo, from.strides) - dot(box.lo, from.strides);
      copy_values(to, from, part.shape(), type);
    });
  }
  void absent(const Box& box) override {
    put(box, repeated(region_.metadata->fill.value().data(), box.rank()));
  }

 private:
  const ArrayRegion& region_;
  std::map<std::pair<std::int64_t, std::int64_t>, ChunkCache::Entry*> entries_;
};

// A read that goes through the ChunkCache. It lists the chunks that it needs, claims and loads
// those that are missing, validates the others, and only then delivers any value.
class CachedRead {
 public:
  CachedRead(const ArrayRegion& region, const std::shared_ptr<Store>& store, JobGroup& jobs)
      : region_(region),
        jobs_(jobs),
        call_(jobs.call()),
        context_{region, store, jobs.limits().memory()},
        value_size_(region.metadata->type.size) {}
  CachedRead(const CachedRead&) = delete;
  CachedRead& operator=(const CachedRead&) = delete;
  ~CachedRead() {
    for (ChunkCache::Entry* entry : claimed_) cache_.finish_load(context_, *entry, false);
  }

  // The steps, in order. Each returns false if the read must bypass the cache.

  bool list_chunks(const ReadRequest& request) {
    const Grid& grid = region_.grid;
    const Chain& codecs = region_.metadata->codecs;
    const bool whole = codecs.size() <= kMaxChunkCachedWhole || !codecs.traits().can_decode_part;
    // Such a read may need only a few of the blocks in its bounding box, which is what an entry
    // holds.
    if (!whole && (request.boxes || region_.window.step != Dims(grid.rank(), 1))) return false;
    std::uint64_t delivered = 0;
    std::uint64_t kept = 0;
    const ReadRequest::NextBox next = request.walk(region_);
    for (Box box; next(box);) {
      const auto chunks = static_cast<std::size_t>(region_.window.count_cells(box, grid.chunks));
      delivered += box.volume() * value_size_;
      if (wanted_.size() + chunks > kMaxChunksPerCachedRead) return false;
      region_.window.for_each_cell(box, grid.chunks, [&](const Box& part, const Dims& chunk) {
        const Box held = whole ? grid.box_of(chunk) : in_array(part);
        wanted_.push_back({part, {grid.object_of(chunk), grid.slot_of(chunk), held}});
        kept += held.volume() * value_size_;
      });
    }
    // A large read is cached only if it decodes at least twice what it delivers, as does a Dask
    // task that takes a part of each chunk.
    if (delivered > kMaxCachedRead && delivered > kept / 2) return false;
    // Leave memory for decoding, which may take as much as the entries, or more.
    return kept <= std::min(ChunkCache::capacity(context_.limit) / 2, context_.limit / 6);
  }

  bool claim_missing() {
    std::vector<const ChunkCache::Key*> missing;
    for (WantedChunk& wanted : wanted_) {
      wanted.entry = cache_.find(context_, wanted.key);
      if (wanted.entry && wanted.entry->validator->is_known_stale(*region_.store))
        cache_.invalidate(*std::exchange(wanted.entry, nullptr));
      if (!wanted.entry) missing.push_back(&wanted.key);
    }
    if (missing.empty()) return true;
    if (!cache_.admit(context_, missing)) return false;
    claimed_.reserve(missing.size());
    for (WantedChunk& wanted : wanted_) {
      if (wanted.entry) continue;
      std::shared_ptr<CacheValidator>& validator = validators_[wanted.key.object];
      if (!validator) validator = std::make_shared<CacheValidator>(region_, wanted.key.object);
      std::tie(wanted.entry, wanted.claimed) = cache_.claim(context_, wanted.key, validator);
      if (wanted.claimed) claimed_.push_back(wanted.entry.get());
    }
    return true;
  }

  // Loads its own entries before it waits for those of others, so that no two reads deadlock.
  bool load(std::uint64_t held) {
    if (!claimed_.empty()) load_claimed(held);
    for (ChunkCache::Entry* entry : std::exchange(claimed_, {}))
      cache_.finish_load(context_, *entry, true);
    return std::ranges::all_of(wanted_, [&](const WantedChunk& wanted) {
      return wanted.claimed || cache_.use(context_, *wanted.entry, call_);
    });
  }

  // Whether what earlier calls have loaded is still stored.
  bool validate() {
    std::vector<CacheValidator*> validators;
    for (const WantedChunk& wanted : wanted_) {
      CacheValidator* const validator = wanted.entry->validator.get();
      if (validator->needs_request(*region_.store, call_) &&
          std::ranges::count(validators, validator) == 0)
        validators.push_back(validator);
    }
    if (validators.empty()) return true;
    std::atomic<bool> all_valid = true;
    const auto check = [&](std::size_t index) {
      if (validators[index]->validate(region_, call_)) return;
      all_valid = false;
      for (const WantedChunk& wanted : wanted_) {
        if (wanted.entry->validator.get() == validators[index]) cache_.invalidate(*wanted.entry);
      }
    };
    for_each_request(validators.size(), *region_.store, call_, check);
    return all_valid;
  }

  void deliver(Receiver& receiver) const {
    for (const WantedChunk& wanted : wanted_) {
      const Box& held = wanted.entry->key.box;
      Values values = {.planes = {wanted.entry->values.data()},
                       .strides = c_strides(held.shape(), static_cast<std::int64_t>(value_size_))};
      values.offset = dot(in_array(wanted.part).lo, values.strides) - dot(held.lo, values.strides);
      // A longer step is never taken within the entry, and could overflow.
      for (int axis = 0; axis < held.rank(); ++axis)
        values.strides[axis] *= std::min(region_.window.step[axis], held.extent(axis));
      receiver.put(wanted.part, values);
    }
  }

 private:
  struct WantedChunk {
    Box part;  // What the read takes from it, in job coordinates.
    ChunkCache::Key key;
    ChunkCache::EntryPointer entry = {};
    bool claimed = false;
  };

  Box in_array(const Box& part) const {
    const Window& window = region_.window;
    return {each_axis(part.rank(), [&](int a) { return window.position(a, part.lo[a]); }),
            each_axis(part.rank(), [&](int a) { return window.position(a, part.hi[a] - 1) + 1; })};
  }

  void load_claimed(std::uint64_t held) {
    Box bounds = claimed_[0]->key.box;
    std::int64_t volume = 0;
    ReadRequest request = {.held = held};
    request.observer = [this](std::int64_t object, const StoredObject& stored) {
      if (const auto validator = validators_.find(object); validator != validators_.end())
        validator->second->record(stored, *region_.store);
    };
    for (const ChunkCache::Entry* entry : claimed_) {
      const Box& box = entry->key.box;
      for (int axis = 0; axis < box.rank(); ++axis) {
        bounds.lo[axis] = std::min(bounds.lo[axis], box.lo[axis]);
        bounds.hi[axis] = std::max(bounds.hi[axis], box.hi[axis]);
      }
      volume += box.volume();
      request.held += Buffer::footprint(entry->values.size());
    }
    ArrayRegion around = region_;
    around.window = Window::at(bounds.lo);
    around.count = bounds.shape();
    // If the entries fill their bounds, they are read as one box, which coalesces requests in a
    // shard.
    if (volume != bounds.volume()) {
      request.boxes = [&] {
        return [&, next = claimed_.begin()](Box& box) mutable {
          if (next == claimed_.end()) return false;
          box = (*next++)->key.box;
          for (int axis = 0; axis < box.rank(); ++axis) {
            box.lo[axis] -= bounds.lo[axis];
            box.hi[axis] -= bounds.lo[axis];
          }
          return true;
        };
      };
    }
    EntryFiller filler(around, claimed_);
    read_stored(around, context_.store, filler, jobs_, request);
  }

  const ArrayRegion& region_;
  JobGroup& jobs_;
  Call& call_;
  ChunkCache& cache_ = ChunkCache::instance();
  const ChunkCache::ReadContext context_;
  const std::size_t value_size_;
  std::vector<WantedChunk> wanted_;
  std::vector<ChunkCache::Entry*> claimed_;  // Those whose load has not finished.
  // One for each object that this read loads from.
  std::map<std::int64_t, std::shared_ptr<CacheValidator>> validators_;
};

// Serves a small read from the ChunkCache, having put there what was missing. False if the read
// must go to the store instead; the receiver has then got nothing.
bool read_through_cache(const ArrayRegion& region, const std::shared_ptr<Store>& store,
                        Receiver& receiver, JobGroup& jobs, const ReadRequest& request) {
  if (!is_cacheable(region, jobs)) return false;
  CachedRead read(region, store, jobs);
  try {
    if (!read.list_chunks(request) || !read.claim_missing() || !read.load(request.held) ||
        !read.validate()) {
      return false;
    }
  } catch (const Error& error) {
    // Whole chunks may reach beyond an edge that has moved, where the read itself does not.
    if (error.kind() != ErrorKind::changed) throw;
    jobs.call().clear_stop();
    return false;
  }
  read.deliver(receiver);
  return true;
}

// If a box of a view lies in one stored array, reads it as that array would be read, with its
// caches. Otherwise returns false.
bool read_from_one_array(const ArrayRegion& view, Receiver& receiver, JobGroup& jobs,
                         const ReadRequest& request) {
  LeafWalk walk(view, view.all());
  if (request.boxes || !walk.next() || !walk.is_last()) return false;
  const Array array = walk.leaf().open(jobs.call());
  const Array::State& state = array.state();
  const ArrayRegion own = walk.mapping().region(*state.store, state.metadata);
  StoredStep{own, own.all(), &walk}.deliver(
      receiver, [&](Receiver& to) { read_values(own, state.store, to, jobs, request); });
  return true;
}

}  // namespace

void read_stored(const ArrayRegion& region, const std::shared_ptr<Store>& store, Receiver& receiver,
                 JobGroup& jobs, const ReadRequest& request) {
  if (region.metadata->view) return read_view(region, receiver, jobs, request);
  const auto restore = [&](ObjectCache& objects) { restore_shard_indexes(region, objects); };
  const auto save = [&](ObjectCache& objects) { save_shard_indexes(region, store, objects); };
  read_region(region, receiver, jobs, request, {restore, save});
}

void read_values(const ArrayRegion& region, const std::shared_ptr<Store>& store, Receiver& receiver,
                 JobGroup& jobs, const ReadRequest& request) {
  if (region.all().empty()) return;
  const bool is_done = region.metadata->view
                           ? read_from_one_array(region, receiver, jobs, request)
                           : read_through_cache(region, store, receiver, jobs, request);
  if (!is_done) read_stored(region, store, receiver, jobs, request);
}

}  // namespace headrace
