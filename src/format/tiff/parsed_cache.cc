#include "format/tiff/parsed_cache.h"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

#include "base/per_process.h"

namespace headrace::tiff {
namespace {

using FullKey = std::pair<std::uint64_t, ParsedCache::Key>;

constexpr std::size_t kSlotSize = 256;

struct Slot {
  FullKey key;
  std::size_t size = 0;  // Zero once it has been dropped. Guarded by Slots::mutex_.
  std::mutex mutex;      // Guards `value`.
  std::shared_ptr<const void> value;
};

class Slots {
 public:
  std::shared_ptr<Slot> take(const FullKey& key) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      recent_.splice(recent_.begin(), recent_, found->second);
      return recent_.front();
    }
    recent_.push_front(std::make_shared<Slot>());
    recent_.front()->key = key;
    by_key_[key] = recent_.begin();
    grow(*recent_.front(), kSlotSize);
    return recent_.front();
  }

  void charge(Slot& slot, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (slot.size > 0) grow(slot, std::min(size, ParsedCache::kCapacity / 4));
  }

  void forget(std::uint64_t owner) {
    const std::scoped_lock lock(mutex_);
    auto at = by_key_.lower_bound({owner, {INT64_MIN, INT64_MIN}});
    while (at != by_key_.end() && at->first.first == owner) drop(at++->second);
  }

 private:
  using List = std::list<std::shared_ptr<Slot>>;

  void grow(Slot& slot, std::size_t size) {
    slot.size += size;
    size_ += size;
    while (size_ > ParsedCache::kCapacity) drop(std::prev(recent_.end()));
  }

  void drop(List::iterator slot) {
    size_ -= std::exchange((*slot)->size, 0);
    by_key_.erase((*slot)->key);
    recent_.erase(slot);
  }

  std::mutex mutex_;  // Guards all below.
  List recent_;       // The most recently used first.
  std::map<FullKey, List::iterator> by_key_;
  std::size_t size_ = 0;
};

constinit std::atomic<std::uint64_t> owners = 0;

}  // namespace

ParsedCache::ParsedCache() : owner_(owners++) {}

ParsedCache::~ParsedCache() { per_process<Slots>().forget(owner_); }

std::shared_ptr<const void> ParsedCache::find(Key key, FunctionRef<Value()> parse) const {
  auto& slots = per_process<Slots>();
  const std::shared_ptr<Slot> slot = slots.take({owner_, key});
  const std::scoped_lock lock(slot->mutex);
  if (!slot->value) {
    auto [value, size] = parse();
    slot->value = std::move(value);
    slots.charge(*slot, size);
  }
  return slot->value;
}

}  // namespace headrace::tiff
