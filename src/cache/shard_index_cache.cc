#include "cache/shard_index_cache.h"

#include <mutex>

#include "base/lru_cache.h"
#include "base/per_process.h"

namespace headrace {
namespace {

// A read of more shards spends little of its time on their indexes.
constexpr std::int64_t kMaxShardsPerRead = 16;

// The open remote shards, with their indexes, that were read last. Thread-safe.
class ShardIndexCache {
 public:
  ObjectPointer find(const Store& store, const std::string& key, std::size_t index_size) {
    const std::scoped_lock lock(mutex_);
    const Entry* const entry = entries_.find(key_of(store, key));
    // The sizes differ if the array has been replaced by one with another layout.
    return entry != nullptr && entry->index_size == index_size ? entry->shard : nullptr;
  }

  // Replaces any earlier version of the shard, even if this one cannot be cached.
  void update(const std::shared_ptr<Store>& store, const ObjectPointer& shard,
              std::size_t index_size) {
    const Key key = key_of(*store, shard->key);
    // A stale index is harmless only if reading through it is certain to fail.
    const bool cacheable =
        shard->object && shard->object->checks_version() && index_size <= kCapacity / 2;
    // Destroyed after the mutex is released, because a store may hold a callback into Python.
    Entries::Removed removed;
    const std::scoped_lock lock(mutex_);
    removed = cacheable
                  ? entries_.insert(key, {store, index_size, shard}, index_size + kEntryOverhead)
                  : entries_.erase(key);
  }

 private:
  // Small, because no memory limit counts it.
  static constexpr std::size_t kCapacity = 1 * kMiB;
  // For the open object, with its URL and its version.
  static constexpr std::size_t kEntryOverhead = 4 * kKiB;

  struct Entry {
    std::shared_ptr<Store> store;  // First, so that it outlives the shard.
    std::size_t index_size = 0;
    ObjectPointer shard;
  };
  // The store's address, which cannot be used again while an entry holds it, and the shard's key.
  using Key = std::pair<std::uintptr_t, std::string>;
  using Entries = LruCache<Key, Entry>;

  static Key key_of(const Store& store, const std::string& key) {
    return {reinterpret_cast<std::uintptr_t>(&store), key};
  }

  std::mutex mutex_;  // Guards entries_.
  Entries entries_{kCapacity};
};

std::size_t shard_index_size(const ArrayRegion& region) {
  return ShardIndex::stored_size(*region.metadata->sharding, region.grid.slots());
}

bool caches_shard_indexes(const ArrayRegion& region) {
  return region.store->remote() && region.metadata->sharding &&
         region.window.count_cells(region.all(), region.grid.shards) <= kMaxShardsPerRead;
}

}  // namespace

void restore_shard_indexes(const ArrayRegion& region, ObjectCache& cache) {
  if (!caches_shard_indexes(region)) return;
  const Grid& grid = region.grid;
  region.window.for_each_cell(region.all(), grid.shards, [&](const Box& box, const Dims& position) {
    const std::int64_t number = region.number(position);
    const ObjectPointer shard = per_process<ShardIndexCache>().find(
        *region.store, region.metadata->key(number), shard_index_size(region));
    bool usable = shard != nullptr;
    region.window.for_each_cell(box, grid.chunks, [&](const Box& /*part*/, const Dims& chunk) {
      usable = usable && shard->find(grid.slot_of(chunk));
    });
    if (usable) cache.get({.object = number}, [&] { return ObjectPointer(shard); });
  });
}

void save_shard_indexes(const ArrayRegion& region, const std::shared_ptr<Store>& store,
                        ObjectCache& cache) {
  if (!caches_shard_indexes(region)) return;
  for (const ObjectPointer& shard : cache.objects()) {
    per_process<ShardIndexCache>().update(store, shard, shard_index_size(region));
  }
}

}  // namespace headrace
