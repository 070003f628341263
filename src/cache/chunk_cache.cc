#include "cache/chunk_cache.h"

#include "base/fingerprint.h"
#include "base/per_process.h"
#include "runtime/memory_pressure.h"
#include "runtime/unmetered.h"
#include "runtime/wait.h"

namespace headrace {
namespace {

// Under a generous memory limit, an idle process should still not hold much.
constexpr std::uint64_t kMaxCapacity = 256 * kMiB;
// Partitions, and the parts of one chunk, are searched linearly.
constexpr std::size_t kMaxPartitions = 256;
constexpr std::size_t kMaxPartsPerChunk = 64;
// The bounds on a partition's table of refused keys, whose memory is not counted.
constexpr std::size_t kMinRefusedKeys = 16;
constexpr std::size_t kMaxRefusedKeys = 4096;
// For the entry itself, its validator and its nodes in the index and the segment.
constexpr std::size_t kEntryOverhead = 2 * kKiB;

std::uint64_t weight_of(const ChunkCache::Key& key, const DataType& type) {
  return Buffer::footprint(key.box.volume() * type.size) + kEntryOverhead;
}

// Without the cache, a small read of such an array decodes only a block or two. So a hit saves
// little, and the array gets less credit.
bool has_cheap_misses(const ArrayRegion& region) {
  return !region.store->remote() && region.metadata->codecs.traits().can_decode_part;
}

// What a new partition starts with. It bounds the work that a scan without any hit can waste.
std::int64_t max_credit(const ChunkCache::ReadContext& context) {
  const std::uint64_t capacity = ChunkCache::capacity(context.limit);
  return static_cast<std::int64_t>(capacity / (has_cheap_misses(context.region) ? 8 : 4));
}

// A hit pays for two more chunks, or for a quarter of one if misses are cheap.
std::int64_t credit_for_hit(const ArrayRegion& region, std::uint64_t weight) {
  return static_cast<std::int64_t>(has_cheap_misses(region) ? weight / 4 : 2 * weight);
}

std::uint64_t hash_of(const ChunkCache::Key& key) {
  std::uint64_t hash = 0;
  for (const std::int64_t number : key.box.lo) hash = fingerprint({}, hash + number);
  return hash;
}

template <typename T>
bool is_same_owner(const std::weak_ptr<T>& a, const std::shared_ptr<T>& b) {
  return !a.owner_before(b) && !b.owner_before(a);
}

}  // namespace

ChunkCache::ChunkCache() {
  set_memory_pressure_hook([](std::uint64_t limit) {
    ChunkCache& cache = instance();
    const std::scoped_lock lock(cache.mutex_);
    cache.shrink(limit);
  });
}

ChunkCache& ChunkCache::instance() { return per_process<ChunkCache>(); }

std::uint64_t ChunkCache::capacity(std::uint64_t limit) {
  return std::min(limit / 2, kMaxCapacity);
}

ChunkCache::EntryPointer ChunkCache::find(const ReadContext& context, const Key& key) {
  const std::scoped_lock lock(mutex_);
  return find_in(partition_for(context), key);
}

bool ChunkCache::admit(const ReadContext& context, std::span<const Key* const> keys) {
  const std::scoped_lock lock(mutex_);
  Partition& partition = partition_for(context);
  if (partition.credit > 0) {
    for (const Key* key : keys) {
      partition.credit -= static_cast<std::int64_t>(weight_of(*key, partition.type));
    }
    return true;
  }
  std::vector<std::uint64_t>& refused = partition.refused;
  if (refused.empty()) {
    // A chunk that is read again less often than this would have been evicted by then.
    const std::uint64_t fit = capacity(context.limit) / weight_of(*keys[0], partition.type);
    refused.resize(std::clamp<std::uint64_t>(fit / 2, kMinRefusedKeys, kMaxRefusedKeys));
  }
  std::size_t repeated = 0;
  for (const Key* key : keys) {
    const std::uint64_t hash = hash_of(*key);
    if (std::exchange(refused[hash % refused.size()], hash) == hash) ++repeated;
  }
  // A quarter is enough, since keys that collide in the table overwrite one another.
  return 4 * repeated >= keys.size();
}

std::pair<ChunkCache::EntryPointer, bool> ChunkCache::claim(
    const ReadContext& context, const Key& key, std::shared_ptr<CacheValidator> validator) {
  const std::scoped_lock lock(mutex_);
  Partition& partition = partition_for(context);
  if (EntryPointer other = find_in(partition, key)) return {std::move(other), false};
  auto entry = std::make_shared<Entry>();
  entry->key = key;
  entry->validator = std::move(validator);
  // It is shrink() that keeps the cache within the shared budget.
  entry->values = Buffer(key.box.volume() * partition.type.size, unmetered_reservation());
  entry->partition_ = &partition;
  const std::pair chunk(key.object, key.slot);
  if (partition.entries.count(chunk) == kMaxPartsPerChunk) {
    remove(*partition.entries.lower_bound(chunk)->second);
  }
  partition.entries.emplace(chunk, entry);
  return {std::move(entry), true};
}

void ChunkCache::finish_load(const ReadContext& context, Entry& entry, bool succeeded) {
  const std::scoped_lock lock(mutex_);
  entry.state_ = succeeded ? Entry::State::ready : Entry::State::failed;
  load_finished_.notify_all();
  if (entry.partition_ == nullptr) return;
  if (!succeeded) return remove(entry);
  entry.position_ = probationary_.add(&entry, weight_of(entry.key, entry.partition_->type));
  entry.segment_ = &probationary_;
  shrink(context.limit);
}

bool ChunkCache::use(const ReadContext& context, Entry& entry, Call& call) {
  std::unique_lock lock(mutex_);
  const auto is_loaded = [&] { return entry.state_ != Entry::State::loading; };
  // A callback of the loading call is reading, and would wait for itself.
  if (!is_loaded() && entry.loader_ == std::this_thread::get_id()) return false;
  wait_until(lock, load_finished_, is_loaded, call);
  if (entry.segment_ != nullptr) {
    std::int64_t& credit = entry.partition_->credit;
    credit = std::min(credit + credit_for_hit(context.region, entry.position_->weight),
                      max_credit(context));
    move_to(protected_, entry);
    while (protected_.weight() > capacity(context.limit) / 2) {
      move_to(probationary_, *protected_.oldest()->value);
    }
  }
  return entry.state_ == Entry::State::ready;
}

void ChunkCache::invalidate(Entry& entry) {
  const std::scoped_lock lock(mutex_);
  if (entry.partition_ != nullptr) remove(entry);
}

ChunkCache::Partition& ChunkCache::partition_for(const ReadContext& context) {
  const Metadata& metadata = *context.region.metadata;
  const Grid& grid = context.region.grid;
  const auto found = std::ranges::find_if(partitions_, [&](const auto& item) {
    const Partition& partition = item.value;
    return is_same_owner(partition.store, context.store) &&
           is_same_owner(partition.locator, metadata.locator) && partition.shape == grid.shape &&
           partition.chunks == grid.chunks && partition.type == metadata.type;
  });
  if (found != partitions_.end()) {
    partitions_.touch(found);
    return found->value;
  }
  // Removes the partitions of arrays that have been closed, and the oldest if there are too many.
  std::size_t kept = 0;
  for (auto next = partitions_.begin(); next != partitions_.end();) {
    const auto item = next++;
    Partition& partition = item->value;
    if (!partition.store.expired() && ++kept < kMaxPartitions) continue;
    while (!partition.entries.empty()) remove(*partition.entries.begin()->second);
    partitions_.remove(item);
  }
  const auto added = partitions_.add({.store = context.store,
                                      .locator = metadata.locator,
                                      .shape = grid.shape,
                                      .chunks = grid.chunks,
                                      .type = metadata.type,
                                      .credit = max_credit(context)});
  return added->value;
}

ChunkCache::EntryPointer ChunkCache::find_in(const Partition& partition, const Key& key) {
  const auto [first, last] = partition.entries.equal_range({key.object, key.slot});
  for (auto each = first; each != last; ++each) {
    Box common = key.box;
    common.clip(each->second->key.box);
    if (common == key.box) return each->second;
  }
  return nullptr;
}

void ChunkCache::move_to(LruList<Entry*>& segment, Entry& entry) {
  segment.take_from(*entry.segment_, entry.position_);
  entry.segment_ = &segment;
}

void ChunkCache::remove(Entry& entry) {
  if (entry.segment_ != nullptr) std::exchange(entry.segment_, nullptr)->remove(entry.position_);
  auto& entries = std::exchange(entry.partition_, nullptr)->entries;
  auto own = entries.lower_bound({entry.key.object, entry.key.slot});
  while (own->second.get() != &entry) ++own;
  // This may destroy the entry.
  entries.erase(own);
}

void ChunkCache::shrink(std::uint64_t limit) {
  const std::uint64_t allowed = std::min(capacity(limit), shared_budget().available(limit));
  while (probationary_.weight() + protected_.weight() > allowed) {
    remove(*(probationary_.empty() ? protected_ : probationary_).oldest()->value);
  }
}

}  // namespace headrace
