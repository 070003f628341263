#include "engine/recent_chunks.h"

#include "base/fingerprint.h"
#include "base/lodger.h"
#include "base/per_process.h"

namespace headrace {
namespace {

constexpr std::uint64_t kLargestChunkCache = 256 * kMiB;
constexpr std::size_t kMostShelves = 256;
constexpr std::size_t kMostPartsOfAChunk = 64;
constexpr std::size_t kMostRefusals = 4096;
constexpr std::size_t kKeptChunkOverhead = 2 * kKiB;

std::uint64_t charge_for(const RecentChunks::Place& place, const DataType& type) {
  return Buffer::footprint(place.box.volume() * type.size) + kKeptChunkOverhead;
}

// Without the cache, a small read of such an array decodes only a block or two.
bool is_quick_anyway(const Region& region) {
  return !region.store->remote() && region.metadata->codecs.traits().can_cut;
}

std::int64_t full_credit(const RecentChunks::Reader& reader) {
  const std::uint64_t capacity = RecentChunks::capacity(reader.limit);
  return static_cast<std::int64_t>(capacity / (is_quick_anyway(reader.region) ? 8 : 4));
}

std::uint64_t fingerprint_of(const RecentChunks::Place& place) {
  std::uint64_t hash = 0;
  for (const std::int64_t number : place.box.lo) hash = fingerprint({}, hash + number);
  return hash;
}

template <typename T>
bool is_same_owner(const std::weak_ptr<T>& a, const std::shared_ptr<T>& b) {
  return !a.owner_before(b) && !b.owner_before(a);
}

}  // namespace

RecentChunks::RecentChunks() : allowance_(budget_, INT64_MAX, 0, call_) {
  set_lodger([](std::uint64_t limit) {
    RecentChunks& cache = instance();
    const std::scoped_lock lock(cache.mutex_);
    cache.shrink(limit);
  });
}

RecentChunks& RecentChunks::instance() { return per_process<RecentChunks>(); }

std::uint64_t RecentChunks::capacity(std::uint64_t limit) {
  return std::min(limit / 2, kLargestChunkCache);
}

RecentChunks::EntryPointer RecentChunks::find(const Reader& reader, const Place& place) {
  const std::scoped_lock lock(mutex_);
  return find_on(shelf_for(reader), place);
}

bool RecentChunks::admits(const Reader& reader, std::span<const Place* const> places) {
  const std::scoped_lock lock(mutex_);
  Shelf& shelf = shelf_for(reader);
  if (shelf.credit > 0) {
    for (const Place* place : places)
      shelf.credit -= static_cast<std::int64_t>(charge_for(*place, shelf.type));
    return true;
  }
  if (shelf.refused.empty()) {
    // A place that comes back later than this would have been dropped by then.
    const std::uint64_t fit = capacity(reader.limit) / charge_for(*places[0], shelf.type);
    shelf.refused.resize(std::clamp<std::uint64_t>(fit / 2, 16, kMostRefusals));
  }
  std::size_t known = 0;
  for (const Place* place : places) {
    const std::uint64_t hash = fingerprint_of(*place);
    if (std::exchange(shelf.refused[hash % shelf.refused.size()], hash) == hash) ++known;
  }
  return 4 * known >= places.size();
}

std::pair<RecentChunks::EntryPointer, bool> RecentChunks::claim(const Reader& reader,
                                                                const Place& place,
                                                                std::shared_ptr<Stamp> stamp) {
  const std::scoped_lock lock(mutex_);
  Shelf& shelf = shelf_for(reader);
  if (EntryPointer other = find_on(shelf, place)) return {std::move(other), false};
  auto entry = std::make_shared<Entry>();
  entry->place = place;
  entry->stamp = std::move(stamp);
  entry->values = Buffer(place.box.volume() * shelf.type.size, allowance_);
  entry->shelf_ = &shelf;
  const std::pair chunk(place.object, place.slot);
  if (shelf.entries.count(chunk) == kMostPartsOfAChunk)
    remove(*shelf.entries.lower_bound(chunk)->second);
  shelf.entries.emplace(chunk, entry);
  return {std::move(entry), true};
}

void RecentChunks::settle(const Reader& reader, Entry& entry, bool loaded) {
  const std::scoped_lock lock(mutex_);
  entry.state_ = loaded ? Entry::State::ready : Entry::State::failed;
  settled_.notify_all();
  if (entry.shelf_ == nullptr) return;
  if (!loaded) return remove(entry);
  move_to(&used_once_, entry);
  shrink(reader.limit);
}

bool RecentChunks::use(const Reader& reader, Entry& entry, Call& call) {
  std::unique_lock lock(mutex_);
  while (entry.state_ == Entry::State::loading) {
    // A callback of the loading call is reading.
    if (entry.loader_ == std::this_thread::get_id()) return false;
    settled_.wait_for(lock, std::chrono::milliseconds(20));
    lock.unlock();
    call.check();
    lock.lock();
  }
  if (entry.queue_ != nullptr) {
    const auto saved = static_cast<std::int64_t>(charge_for(entry.place, entry.shelf_->type));
    std::int64_t& credit = entry.shelf_->credit;
    credit = std::min(credit + (is_quick_anyway(reader.region) ? saved / 4 : 2 * saved),
                      full_credit(reader));
    move_to(&used_again_, entry);
    while (size_used_again_ > capacity(reader.limit) / 2) move_to(&used_once_, *used_again_.back());
  }
  return entry.state_ == Entry::State::ready;
}

void RecentChunks::drop(Entry& entry) {
  const std::scoped_lock lock(mutex_);
  if (entry.shelf_ != nullptr) remove(entry);
}

RecentChunks::Shelf& RecentChunks::shelf_for(const Reader& reader) {
  const Metadata& metadata = *reader.region.metadata;
  const Grid& grid = reader.region.grid;
  const auto found = std::ranges::find_if(shelves_, [&](const Shelf& shelf) {
    return is_same_owner(shelf.store, reader.store) &&
           is_same_owner(shelf.locator, metadata.locator) && shelf.shape == grid.shape &&
           shelf.chunks == grid.chunks && shelf.type == metadata.type;
  });
  if (found != shelves_.end()) {
    shelves_.splice(shelves_.begin(), shelves_, found);
    return shelves_.front();
  }
  std::size_t kept = 0;
  for (auto shelf = shelves_.begin(); shelf != shelves_.end();) {
    if (!shelf->store.expired() && ++kept < kMostShelves) {
      ++shelf;
      continue;
    }
    while (!shelf->entries.empty()) remove(*shelf->entries.begin()->second);
    shelf = shelves_.erase(shelf);
  }
  shelves_.push_front({.store = reader.store,
                       .locator = metadata.locator,
                       .shape = grid.shape,
                       .chunks = grid.chunks,
                       .type = metadata.type,
                       .credit = full_credit(reader)});
  return shelves_.front();
}

RecentChunks::EntryPointer RecentChunks::find_on(const Shelf& shelf, const Place& place) {
  const auto [first, last] = shelf.entries.equal_range({place.object, place.slot});
  for (auto each = first; each != last; ++each) {
    Box common = place.box;
    common.clip(each->second->place.box);
    if (common == place.box) return each->second;
  }
  return nullptr;
}

void RecentChunks::move_to(Entry::Queue* queue, Entry& entry) {
  const std::uint64_t charge = charge_for(entry.place, entry.shelf_->type);
  if (entry.queue_ != nullptr) {
    entry.queue_->erase(entry.in_queue_);
    size_ -= charge;
    if (entry.queue_ == &used_again_) size_used_again_ -= charge;
  }
  entry.queue_ = queue;
  if (queue == nullptr) return;
  entry.in_queue_ = queue->insert(queue->begin(), &entry);
  size_ += charge;
  if (queue == &used_again_) size_used_again_ += charge;
}

void RecentChunks::remove(Entry& entry) {
  move_to(nullptr, entry);
  auto& entries = std::exchange(entry.shelf_, nullptr)->entries;
  auto own = entries.lower_bound({entry.place.object, entry.place.slot});
  while (own->second.get() != &entry) ++own;
  entries.erase(own);
}

void RecentChunks::shrink(std::uint64_t limit) {
  const std::uint64_t room = std::min(capacity(limit), shared_budget().available(limit));
  while (size_ > room) remove(*(used_once_.empty() ? used_again_ : used_once_).back());
}

}  // namespace headrace
