#include "engine/recent_shards.h"

#include <list>
#include <mutex>

#include "base/per_process.h"

namespace headrace {
namespace {

constexpr std::size_t kMostMemory = 1 * kMiB;
constexpr std::size_t kEntryOverhead = 4 * kKiB;
// A read of more shards spends little of its time on their indexes.
constexpr std::int64_t kMostShardsInARead = 16;

struct Recent {
  std::shared_ptr<Store> store;  // First, so that it outlives the shard.
  std::size_t index_size;
  ObjectPointer shard;
};

struct RecentShards {
  std::mutex mutex;           // Guards all below.
  std::list<Recent> entries;  // The newest first.
};

std::size_t index_size(const Region& region) {
  return ShardIndex::stored_size(*region.metadata->sharding, region.grid.slots());
}

bool applies(const Region& region) {
  return region.store->remote() && region.metadata->sharding &&
         region.window.count_cells(region.all(), region.grid.shards) <= kMostShardsInARead;
}

ObjectPointer find(const Region& region, const std::string& key) {
  auto& recent = per_process<RecentShards>();
  const std::scoped_lock lock(recent.mutex);
  for (const Recent& entry : recent.entries) {
    if (entry.store.get() == region.store && entry.shard->key == key &&
        entry.index_size == index_size(region)) {
      return entry.shard;
    }
  }
  return nullptr;
}

}  // namespace

void recall_shards(const Region& region, ObjectCache& cache) {
  if (!applies(region)) return;
  const Grid& grid = region.grid;
  region.window.for_each_cell(region.all(), grid.shards, [&](const Box& box, const Dims& position) {
    const std::int64_t number = region.number(position);
    const ObjectPointer shard = find(region, region.metadata->key(number));
    bool usable = shard != nullptr;
    region.window.for_each_cell(box, grid.chunks, [&](const Box& /*part*/, const Dims& chunk) {
      usable = usable && shard->find(grid.slot_of(chunk));
    });
    if (usable) cache.get(number, [&] { return ObjectPointer(shard); });
  });
}

void remember_shards(const Region& region, const std::shared_ptr<Store>& store,
                     ObjectCache& cache) {
  if (!applies(region)) return;
  // Destroyed after the lock is let go, because a store may hold a callback into Python.
  std::list<Recent> dropped;
  auto& recent = per_process<RecentShards>();
  const std::scoped_lock lock(recent.mutex);
  for (const ObjectPointer& shard : cache.objects()) {
    std::erase_if(recent.entries, [&](const Recent& entry) {
      return entry.store == store && entry.shard->key == shard->key;
    });
    if (shard->object && shard->object->checks_version() && index_size(region) <= kMostMemory / 2) {
      recent.entries.push_front({store, index_size(region), shard});
    }
  }
  auto last = recent.entries.begin();
  for (std::size_t held = 0; last != recent.entries.end(); ++last) {
    held += last->index_size + kEntryOverhead;
    if (held > kMostMemory) break;
  }
  dropped.splice(dropped.begin(), recent.entries, last, recent.entries.end());
}

}  // namespace headrace
