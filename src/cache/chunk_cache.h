#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/lru_cache.h"
#include "cache/cache_validator.h"
#include "runtime/buffer.h"

namespace headrace {

// The process's cache of decoded chunks, which serves small reads from call to call. It lives in
// the part of the shared budget that no job has taken, and shrinks when a job takes more. Each
// opened array has a partition of its own, so opening an array again starts afresh. Thread-safe.
//
// Eviction is by segmented LRU. A loaded chunk starts in the probationary segment, and a hit
// promotes it to the protected one, which may fill half of the capacity before it demotes its
// oldest chunks. Eviction takes probationary chunks first, so a scan cannot evict the working set.
//
// Admission is by credit, because caching a whole chunk costs more than reading a part of it. A
// partition pays for each chunk that it adds, and earns credit with each hit. Without credit, it
// adds only chunks that it has recently been refused, which shows that they are read repeatedly.
//
// An entry is in its partition's index from claim() until it is removed. It is in a segment only
// while it is also loaded, so an entry that is loading is never evicted for space. Readers share
// ownership of it, and may go on using one that has been removed. Its values do not change once
// it is loaded.
class ChunkCache {
  struct Partition;

 public:
  // What an entry holds: a chunk, or a part of a large one.
  struct Key {
    std::int64_t object = 0;
    std::int64_t slot = 0;
    Box box;  // In the array's coordinates.
  };

  class Entry {
   public:
    Key key;
    std::shared_ptr<CacheValidator> validator;
    Buffer values;  // In C order. Whoever claimed the entry fills it.

   private:
    friend class ChunkCache;
    enum class State { loading, ready, failed };

    State state_ = State::loading;
    std::thread::id loader_ = std::this_thread::get_id();
    Partition* partition_ = nullptr;      // Null once it has been removed.
    LruList<Entry*>* segment_ = nullptr;  // Null unless it is loaded and cached.
    LruList<Entry*>::Handle position_;    // Within `segment_`.
  };
  using EntryPointer = std::shared_ptr<Entry>;

  // One read's array, and the memory limit in force.
  struct ReadContext {
    const ArrayRegion& region;
    const std::shared_ptr<Store>& store;
    std::uint64_t limit;
  };

  ChunkCache();
  static ChunkCache& instance();
  // The most bytes that are cached under this memory limit.
  static std::uint64_t capacity(std::uint64_t limit);

  // An entry that covers all of `key`, or null. It may still be loading, and may be stale.
  EntryPointer find(const ReadContext& context, const Key& key);
  // Decides whether to cache these chunks, which one read has missed. There must be at least one.
  bool admit(const ReadContext& context, std::span<const Key* const> keys);
  // Returns a new entry and true: the caller must fill it and call finish_load(). Or returns false
  // with the entry that another thread has claimed since find().
  std::pair<EntryPointer, bool> claim(const ReadContext& context, const Key& key,
                                      std::shared_ptr<CacheValidator> validator);
  void finish_load(const ReadContext& context, Entry& entry, bool succeeded);
  // Waits until an entry that another read claimed is loaded, and counts a hit. False if it has no
  // values.
  bool use(const ReadContext& context, Entry& entry, Call& call);
  // For an entry that has turned out to be stale.
  void invalidate(Entry& entry);

 private:
  // The entries of one opened array.
  struct Partition {
    // The first five fields identify the array.
    std::weak_ptr<Store> store;
    std::weak_ptr<const Locator> locator;
    Dims shape;
    Dims chunks;
    DataType type;
    // By object and slot. A large chunk may have an entry for each of several parts.
    std::multimap<std::pair<std::int64_t, std::int64_t>, EntryPointer> entries = {};
    std::int64_t credit = 0;  // In bytes.
    // A direct-mapped table of the hashes of keys that were not admitted.
    std::vector<std::uint64_t> refused = {};
  };

  // These need mutex_.
  Partition& partition_for(const ReadContext& context);
  static EntryPointer find_in(const Partition& partition, const Key& key);
  static void move_to(LruList<Entry*>& segment, Entry& entry);
  static void remove(Entry& entry);
  void shrink(std::uint64_t limit);

  std::mutex mutex_;  // Guards all below, and the private part of every entry.
  std::condition_variable load_finished_;
  LruList<Partition> partitions_;
  LruList<Entry*> probationary_;  // Both are weighted in bytes.
  LruList<Entry*> protected_;
};

}  // namespace headrace
