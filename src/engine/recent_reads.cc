#include "engine/recent_reads.h"

#include <map>

#include "engine/recent_chunks.h"
#include "engine/survey.h"

namespace headrace {
namespace {

// Under a smaller limit, a job needs all of it.
constexpr std::uint64_t kLeastMemoryForACache = 64 * kMiB;
constexpr std::size_t kLargestCachedRead = 16 * kMiB;
constexpr std::size_t kMostCachedChunksInARead = 512;
// Of a larger chunk that can be decoded in part, only the part that was read is kept.
constexpr std::size_t kLargestKeptWhole = 1 * kMiB;

using Kept = RecentChunks::Entry;

bool suits_the_cache(const Region& region, const Ration& ration) {
  const RunOptions& options = ration.call().options();
  const Metadata& metadata = *region.metadata;
  // The system caches a local file, and a .npy file is changed without a key.
  const bool decodes_or_waits = region.store->remote() || !metadata.codecs.codecs().empty();
  return !options.memory && !options.whole_process && !options.progress &&
         ration.limit() >= kLeastMemoryForACache && decodes_or_waits && !metadata.type.variable() &&
         metadata.format != Format::npy;
}

// Takes the values of a region without steps into the entries, one for each of its chunks.
class EntryFiller final : public Receiver {
 public:
  EntryFiller(const Region& region, std::span<Kept* const> entries) : region_(region) {
    for (Kept* entry : entries) entries_[{entry->place.object, entry->place.slot}] = entry;
  }

  void put(const Box& box, const Values& values) override {
    const Grid& grid = region_.grid;
    const DataType& type = region_.metadata->type;
    region_.window.for_each_cell(box, grid.chunks, [&](const Box& part, const Dims& chunk) {
      const Kept& entry = *entries_.at({grid.object_of(chunk), grid.slot_of(chunk)});
      const Box& held = entry.place.box;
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
  const Region& region_;
  std::map<std::pair<std::int64_t, std::int64_t>, Kept*> entries_;
};

class CachedRead {
 public:
  CachedRead(const Region& region, const std::shared_ptr<Store>& store, Ration& ration)
      : region_(region),
        ration_(ration),
        call_(ration.call()),
        reader_{region, store, ration.limit()},
        value_size_(region.metadata->type.size) {}
  CachedRead(const CachedRead&) = delete;
  CachedRead& operator=(const CachedRead&) = delete;
  ~CachedRead() {
    for (Kept* entry : claimed_) cache_.settle(reader_, *entry, false);
  }

  // Each of these is false if the cache is of no use.

  bool list_chunks(const Portion& portion) {
    const Grid& grid = region_.grid;
    const Chain& codecs = region_.metadata->codecs;
    const bool whole = codecs.size() <= kLargestKeptWhole || !codecs.traits().can_cut;
    // Which blocks such a read needs does not follow from a box.
    if (!whole && (portion.boxes || region_.window.step != Dims(grid.rank(), 1))) return false;
    std::uint64_t delivered = 0;
    std::uint64_t kept = 0;
    const Portion::NextBox next = portion.walk(region_);
    for (Box box; next(box);) {
      const auto chunks = static_cast<std::size_t>(region_.window.count_cells(box, grid.chunks));
      delivered += box.volume() * value_size_;
      if (wants_.size() + chunks > kMostCachedChunksInARead) return false;
      region_.window.for_each_cell(box, grid.chunks, [&](const Box& part, const Dims& chunk) {
        const Box held = whole ? box_of(chunk) : in_array(part);
        wants_.push_back({part, {grid.object_of(chunk), grid.slot_of(chunk), held}});
        kept += held.volume() * value_size_;
      });
    }
    // A large read counts only if it decodes much more than it takes, as a task that cuts chunks.
    if (delivered > kLargestCachedRead && delivered > kept / 2) return false;
    // Decoding may take as much again, or more.
    return kept <= std::min(RecentChunks::capacity(reader_.limit) / 2, reader_.limit / 6);
  }

  bool claim_missing() {
    std::vector<const RecentChunks::Place*> missing;
    for (Want& want : wants_) {
      want.entry = cache_.find(reader_, want.place);
      if (want.entry && !want.entry->stamp->may_hold(*region_.store))
        cache_.drop(*std::exchange(want.entry, nullptr));
      if (!want.entry) missing.push_back(&want.place);
    }
    if (missing.empty()) return true;
    if (!cache_.admits(reader_, missing)) return false;
    claimed_.reserve(missing.size());
    for (Want& want : wants_) {
      if (want.entry) continue;
      std::shared_ptr<Stamp>& stamp = stamps_[want.place.object];
      if (!stamp) stamp = std::make_shared<Stamp>(region_, want.place.object);
      std::tie(want.entry, want.claimed) = cache_.claim(reader_, want.place, stamp);
      if (want.claimed) claimed_.push_back(want.entry.get());
    }
    return true;
  }

  // Our own come first, so that no two reads wait for each other.
  bool load(std::uint64_t held) {
    if (!claimed_.empty()) load_claimed(held);
    for (Kept* entry : std::exchange(claimed_, {})) cache_.settle(reader_, *entry, true);
    return std::ranges::all_of(wants_, [&](const Want& want) {
      return want.claimed || cache_.use(reader_, *want.entry, call_);
    });
  }

  // Whether what earlier calls have loaded is still stored.
  bool validate() {
    std::vector<Stamp*> stamps;
    for (const Want& want : wants_) {
      Stamp* const stamp = want.entry->stamp.get();
      if (stamp->needs_check(*region_.store, call_) && std::ranges::count(stamps, stamp) == 0)
        stamps.push_back(stamp);
    }
    if (stamps.empty()) return true;
    std::atomic<bool> all_hold = true;
    const auto check = [&](std::size_t index) {
      if (stamps[index]->holds(region_, call_)) return;
      all_hold = false;
      for (const Want& want : wants_) {
        if (want.entry->stamp.get() == stamps[index]) cache_.drop(*want.entry);
      }
    };
    for_each_request(stamps.size(), *region_.store, call_, check);
    return all_hold;
  }

  void deliver(Receiver& receiver) const {
    for (const Want& want : wants_) {
      const Box& held = want.entry->place.box;
      Values values = {.planes = {want.entry->values.data()},
                       .strides = c_strides(held.shape(), static_cast<std::int64_t>(value_size_))};
      values.offset = dot(in_array(want.part).lo, values.strides) - dot(held.lo, values.strides);
      // A longer step is never taken within the entry, and could overflow.
      for (int axis = 0; axis < held.rank(); ++axis)
        values.strides[axis] *= std::min(region_.window.step[axis], held.extent(axis));
      receiver.put(want.part, values);
    }
  }

 private:
  struct Want {
    Box part;
    RecentChunks::Place place;
    RecentChunks::EntryPointer entry = {};
    bool claimed = false;
  };

  Box box_of(const Dims& chunk) const {
    const Grid& grid = region_.grid;
    return Window::at(Dims(grid.rank(), 0)).in_cell(Box::of(grid.shape), chunk, grid.chunks);
  }
  Box in_array(const Box& part) const {
    const Window& window = region_.window;
    return {each_axis(part.rank(), [&](int a) { return window.position(a, part.lo[a]); }),
            each_axis(part.rank(), [&](int a) { return window.position(a, part.hi[a] - 1) + 1; })};
  }

  void load_claimed(std::uint64_t held) {
    Box bounds = claimed_[0]->place.box;
    std::int64_t volume = 0;
    Portion portion = {.held = held};
    portion.observer = [this](std::int64_t object, const StoredObject& stored) {
      if (const auto stamp = stamps_.find(object); stamp != stamps_.end())
        stamp->second->note(stored, *region_.store);
    };
    for (const Kept* entry : claimed_) {
      const Box& box = entry->place.box;
      for (int axis = 0; axis < box.rank(); ++axis) {
        bounds.lo[axis] = std::min(bounds.lo[axis], box.lo[axis]);
        bounds.hi[axis] = std::max(bounds.hi[axis], box.hi[axis]);
      }
      volume += box.volume();
      portion.held += Buffer::footprint(entry->values.size());
    }
    Region around = region_;
    around.window = Window::at(bounds.lo);
    around.count = bounds.shape();
    // As one box, neighbours in a shard share a request.
    if (volume != bounds.volume()) {
      portion.boxes = [&] {
        return [&, next = claimed_.begin()](Box& box) mutable {
          if (next == claimed_.end()) return false;
          box = (*next++)->place.box;
          for (int axis = 0; axis < box.rank(); ++axis) {
            box.lo[axis] -= bounds.lo[axis];
            box.hi[axis] -= bounds.lo[axis];
          }
          return true;
        };
      };
    }
    EntryFiller filler(around, claimed_);
    read_stored(around, reader_.store, filler, ration_, portion);
  }

  const Region& region_;
  Ration& ration_;
  Call& call_;
  RecentChunks& cache_ = RecentChunks::instance();
  const RecentChunks::Reader reader_;
  const std::size_t value_size_;
  std::vector<Want> wants_;
  std::vector<Kept*> claimed_;                             // Those that are not yet settled.
  std::map<std::int64_t, std::shared_ptr<Stamp>> stamps_;  // Of the objects that this read loads.
};

}  // namespace

bool read_through_cache(const Region& region, const std::shared_ptr<Store>& store,
                        Receiver& receiver, Ration& ration, const Portion& portion) {
  if (!suits_the_cache(region, ration)) return false;
  CachedRead read(region, store, ration);
  try {
    if (!read.list_chunks(portion) || !read.claim_missing() || !read.load(portion.held) ||
        !read.validate()) {
      return false;
    }
  } catch (const Error& error) {
    // Whole chunks may reach beyond an edge that has moved, where the read itself does not.
    if (error.kind() != ErrorKind::changed) throw;
    ration.call().carry_on();
    return false;
  }
  read.deliver(receiver);
  return true;
}

}  // namespace headrace
