#pragma once

#include <atomic>
#include <mutex>

#include "store/disk_cache/cache_entry.h"
#include "store/disk_cache/cache_folder.h"

namespace headrace {

// One epoch's access to compressed chunks that are kept on a local disk. Any number of processes
// may share the folder. Thread-safe.
//
// A shuffle makes the least recently used chunk no worse than any other, so eviction goes by the
// next use instead, which each reader knows from its order and writes into the entry. To make room,
// a sample of the entries is ranked:
// 1. Those of other datasets, if they have been idle since this folder was opened or for an hour.
// 2. This dataset's own, if they were not used in all of the previous epoch.
// 3. Its others, the farthest next use first, but only if that is after the new chunk's.
// If none qualifies, the new chunk is not kept. So where each chunk is used once in an epoch, a
// full cache keeps what it has, which is optimal. No process needs an index in memory.
class DiskCache {
 public:
  // The next use of a chunk that has none in this epoch, as far as is known.
  static constexpr double kNextEpoch = 1.5;

  // Two independent hashes of which chunk it is.
  struct Key {
    std::uint64_t name;
    std::uint64_t check;
  };
  // A read that goes through a cache. Times are in epochs, from the start of this one.
  struct Use {
    DiskCache* cache = nullptr;
    double now = 0;
    double next_use = kNextEpoch;
  };

  // `dataset` is the same for all readers whose orders are comparable, such as the ranks of a job.
  // `first_epoch` is the one with which this run began.
  DiskCache(CacheFolder folder, std::uint64_t dataset, std::uint64_t epoch,
            std::uint64_t first_epoch)
      : folder_(std::move(folder)), dataset_(dataset), epoch_(epoch), first_epoch_(first_epoch) {}

  // A number that differs for each DiskCache, to make versions that no other one accepts.
  std::uint64_t id() const { return id_; }

  // The entry, of whatever version.
  std::optional<CacheEntry> find(const Key& key) const;
  void note_use(const CacheEntry& entry, const Use& use) const;
  // Whether any process has seen the entry's version in the store since this epoch began.
  bool is_validated(const CacheEntry& entry) const;
  void note_validated(const CacheEntry& entry) const;
  // Keeps a chunk in place of any other version, or returns false. `piece` is as for
  // CacheEntry::write(), and only its errors are thrown: if the disk fails, there is a warning.
  bool insert(const Key& key, std::uint64_t version, std::uint64_t size, const Use& use,
              FunctionRef<Bytes(std::uint64_t offset)> piece, Call& call);
  void remove(const Key& key, Call& call);
  // Evicts whatever it takes to fit the folder's capacity, which may be less than an earlier run's.
  void shrink_to_fit(Call& call);

 private:
  CacheEntry::Usage usage_for(const Use& use) const;
  // Evicts until a file of this size fits. Returns false if only entries are left that are needed
  // no later than `use`'s chunk.
  bool make_room(std::uint64_t size, const Use& use, Call& call);
  // When an entry is expected to be needed, on the scale of Use::next_use.
  double expected_use(std::uint64_t entry, double now) const;
  // The next entries of a sweep through all subfolders.
  std::vector<std::uint64_t> next_candidates();
  void give_up(const Error& error, Call& call);

  const CacheFolder folder_;
  const std::uint64_t dataset_;
  const std::uint64_t epoch_;
  const std::uint64_t first_epoch_;
  const std::int64_t start_ns_ = CacheFolder::now_ns();
  const std::uint64_t id_ = os::random_number();
  std::atomic<bool> failed_ = false;

  // Guards all below. Changes to the folder hold it too, so that threads do not poll for its lock.
  std::mutex mutex_;
  std::uint64_t subfolder_ = id_;
  std::vector<std::uint64_t> candidates_;
};

}  // namespace headrace
