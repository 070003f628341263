// Least-recently-used bookkeeping, in three steps that build on one another:
//
//   LruList       the order of use and the total weight, for a cache with an index of its own
//   LruCache      that, with lookup by key and eviction beyond a capacity
//   LoadingCache  that, thread-safe, and loading each value once while other threads wait
//
// A weight is in whatever unit the capacity has: bytes, or 1 for each entry.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/function_ref.h"

namespace headrace {

// Values in the order of their last use. Every operation takes constant time, and only add()
// allocates. Not thread-safe.
template <typename T>
class LruList {
 public:
  struct Item {
    T value;
    std::uint64_t weight = 0;  // Change it only through set_weight().
  };
  // Valid until its item is removed, even if that moves to another list.
  using Handle = typename std::list<Item>::iterator;

  bool empty() const { return items_.empty(); }
  std::size_t size() const { return items_.size(); }
  std::uint64_t weight() const { return weight_; }

  // From the most to the least recently used.
  Handle begin() { return items_.begin(); }
  Handle end() { return items_.end(); }
  // The list must not be empty.
  Handle oldest() { return std::prev(items_.end()); }

  // These three make the item the most recently used.
  Handle add(T value, std::uint64_t weight = 1) {
    items_.push_front({std::move(value), weight});
    weight_ += weight;
    return items_.begin();
  }
  void touch(Handle item) { items_.splice(items_.begin(), items_, item); }
  // `from` holds the item, and may be this list.
  void take_from(LruList& from, Handle item) {
    from.weight_ -= item->weight;
    weight_ += item->weight;
    items_.splice(items_.begin(), from.items_, item);
  }

  void set_weight(Handle item, std::uint64_t weight) {
    weight_ = weight_ - item->weight + weight;
    item->weight = weight;
  }
  T remove(Handle item) {
    T value = std::move(item->value);
    weight_ -= item->weight;
    items_.erase(item);
    return value;
  }

 private:
  std::list<Item> items_;
  std::uint64_t weight_ = 0;
};

// A map that evicts its least recently used entries to keep their total weight within a capacity.
// An entry that is heavier than the capacity evicts all, and then itself. Not thread-safe.
//
// Whatever removes entries returns their values. A caller that holds a lock can so destroy them
// after releasing it, which matters if that closes a file or runs a callback.
template <typename Key, typename Value>
class LruCache {
 public:
  using Removed = std::vector<Value>;

  explicit LruCache(std::uint64_t capacity) : capacity_(capacity) {}
  LruCache(const LruCache&) = delete;
  LruCache& operator=(const LruCache&) = delete;
  LruCache(LruCache&&) noexcept = default;
  LruCache& operator=(LruCache&&) noexcept = default;
  ~LruCache() = default;

  std::size_t size() const { return order_.size(); }
  std::uint64_t weight() const { return order_.weight(); }

  // Counts as a use. Null if there is no such entry, and otherwise valid until that is removed.
  Value* find(const Key& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    order_.touch(found->second);
    return &found->second->value.second;
  }

  // Replaces any entry with this key.
  Removed insert(const Key& key, Value value, std::uint64_t weight = 1) {
    Removed removed = erase(key);
    const Handle item = order_.add({key, std::move(value)}, weight);
    try {
      index_.emplace(key, item);
    } catch (...) {
      order_.remove(item);
      throw;
    }
    evict(removed);
    return removed;
  }

  // Does nothing if there is no such entry.
  Removed set_weight(const Key& key, std::uint64_t weight) {
    Removed removed;
    if (const auto found = index_.find(key); found != index_.end()) {
      order_.set_weight(found->second, weight);
      evict(removed);
    }
    return removed;
  }

  Removed erase(const Key& key) { return erase_range(key, key); }
  // The keys from `first` to `last`, both included.
  Removed erase_range(const Key& first, const Key& last) {
    Removed removed;
    const auto end = index_.upper_bound(last);
    for (auto next = index_.lower_bound(first); next != end;) remove(next++->second, removed);
    return removed;
  }
  // Asks about each entry once, from the most to the least recently used.
  Removed erase_if(FunctionRef<bool(const Value&)> unwanted) {
    Removed removed;
    for (Handle next = order_.begin(); next != order_.end();) {
      const Handle item = next++;
      if (unwanted(item->value.second)) remove(item, removed);
    }
    return removed;
  }

  // From the most to the least recently used.
  void for_each(FunctionRef<void(const Value&)> visit) {
    for (const auto& item : order_) visit(item.value.second);
  }

 private:
  using Order = LruList<std::pair<Key, Value>>;
  using Handle = typename Order::Handle;

  void remove(Handle item, Removed& removed) {
    removed.push_back(std::move(item->value.second));
    index_.erase(item->value.first);
    order_.remove(item);
  }
  void evict(Removed& removed) {
    while (order_.weight() > capacity_) remove(order_.oldest(), removed);
  }

  std::uint64_t capacity_;
  Order order_;
  std::map<Key, Handle> index_;  // Has exactly the items of order_.
};

// An LruCache of shared values that are loaded on demand. Thread-safe.
//
// A key gets its slot in the cache before its value is loaded, and the slot's own mutex is held
// during the load. So threads that want the same key wait for one load, and no others do. A load
// that throws leaves the slot empty for the next thread to try. A slot may be evicted during its
// load: those who already wait for it still get the value, and later ones load it again. The
// cache's mutex is never held while a value is loaded or destroyed.
template <typename Key, typename Value>
class LoadingCache {
 public:
  using Pointer = std::shared_ptr<const Value>;
  struct Loaded {
    Pointer value;
    std::uint64_t weight = 0;  // On top of that of its slot.
  };

  // Every entry weighs at least `slot_weight`, from the start of its load.
  explicit LoadingCache(std::uint64_t capacity, std::uint64_t slot_weight = 1)
      : slot_weight_(slot_weight), slots_(capacity) {}

  // `load` may get other keys from this cache, as long as no two loads wait for each other.
  Pointer get(const Key& key, FunctionRef<Loaded()> load) {
    const SlotPointer slot = slot_for(key);
    const std::scoped_lock loading(slot->mutex);
    if (slot->value) return slot->value;
    Loaded loaded = load();
    Removed evicted;
    const std::scoped_lock lock(mutex_);
    slot->value = std::move(loaded.value);
    // The key may have got another slot meanwhile.
    if (const SlotPointer* cached = slots_.find(key); cached != nullptr && *cached == slot) {
      evicted = slots_.set_weight(key, slot_weight_ + loaded.weight);
    }
    return slot->value;
  }

  // Null unless it has been loaded. It never waits for a load.
  Pointer find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const SlotPointer* cached = slots_.find(key);
    return cached != nullptr ? (*cached)->value : nullptr;
  }

  // The keys from `first` to `last`, both included.
  void erase_range(const Key& first, const Key& last) {
    Removed removed;
    const std::scoped_lock lock(mutex_);
    removed = slots_.erase_range(first, last);
  }

  // Those that have been loaded, from the most to the least recently used.
  std::vector<Pointer> values() {
    std::vector<Pointer> loaded;
    const std::scoped_lock lock(mutex_);
    slots_.for_each([&](const SlotPointer& slot) {
      if (slot->value) loaded.push_back(slot->value);
    });
    return loaded;
  }

 private:
  struct Slot {
    std::mutex mutex;  // Taken before the cache's.
    Pointer value;     // Writing it takes both mutexes, and reading it either.
  };
  using SlotPointer = std::shared_ptr<Slot>;
  using Removed = typename LruCache<Key, SlotPointer>::Removed;

  SlotPointer slot_for(const Key& key) {
    Removed evicted;
    const std::scoped_lock lock(mutex_);
    if (const SlotPointer* cached = slots_.find(key)) return *cached;
    auto slot = std::make_shared<Slot>();
    evicted = slots_.insert(key, slot, slot_weight_);
    return slot;
  }

  const std::uint64_t slot_weight_;
  std::mutex mutex_;  // Guards slots_.
  LruCache<Key, SlotPointer> slots_;
};

}  // namespace headrace
