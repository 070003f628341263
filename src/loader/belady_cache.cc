#include "loader/belady_cache.h"

#include <utility>

namespace headrace::loading {

void BeladyCache::announce(std::int64_t item) {
  const std::int64_t number = first_use_ + pending();
  uses_.push_back({item});
  Item& known = items_[item];
  const std::int64_t before = std::exchange(known.last_use, number);
  if (before >= first_use_) {
    uses_[static_cast<std::size_t>(before - first_use_)].next = number;
  } else if (known.slot != kNoSlot) {
    slots_[known.slot].next_use = number;
    if (unpinned_.erase({kNever, known.slot}) > 0) unpinned_.emplace(number, known.slot);
  }
}

std::size_t BeladyCache::take_slot() {
  const bool has_unused_item = !unpinned_.empty() && unpinned_.rbegin()->first == kNever;
  if (!has_unused_item && slots_.size() < capacity_) {
    slots_.emplace_back();
    return slots_.size() - 1;
  }
  if (unpinned_.empty()) return kNoSlot;
  const std::size_t slot = unpinned_.extract(std::prev(unpinned_.end())).value().second;
  if (has_unused_item) {
    items_.erase(slots_[slot].item);
  } else {
    items_[slots_[slot].item].slot = kNoSlot;
  }
  return slot;
}

std::optional<BeladyCache::Use> BeladyCache::acquire() {
  const PendingUse use = uses_.front();
  Item& item = items_[use.item];
  const bool is_miss = item.slot == kNoSlot;
  if (is_miss) item.slot = take_slot();
  if (item.slot == kNoSlot) return std::nullopt;
  Slot& slot = slots_[item.slot];
  if (!is_miss && slot.pins == 0) unpinned_.erase({slot.next_use, item.slot});
  slot = {use.item, use.next, slot.pins + 1};
  uses_.pop_front();
  ++first_use_;
  return Use{use.item, item.slot, is_miss, use.next};
}

void BeladyCache::release(std::size_t slot) {
  if (--slots_[slot].pins == 0) unpinned_.emplace(slots_[slot].next_use, slot);
}

}  // namespace headrace::loading
