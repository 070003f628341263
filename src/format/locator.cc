#include "format/locator.h"

#include <algorithm>

#include "base/fail.h"
#include "format/n5_block.h"

namespace headrace {

ObjectPointer open_object(Store& store, const Metadata& metadata, std::int64_t number,
                          const OpenOptions& options, Call& call) {
  if (metadata.locator) {
    return std::make_shared<StoredObject>(metadata.locator->open(number, options, call));
  }
  if (metadata.format == Format::n5) {
    return std::make_shared<StoredObject>(open_n5_block(store, metadata, number, options, call));
  }
  auto stored = std::make_shared<StoredObject>();
  stored->key = metadata.key(number);
  if (!metadata.sharding) {
    stored->object = store.open(stored->key, options, call);
    if (!stored->object && metadata.keys.separator_unknown) {
      std::ranges::replace(stored->key, '.', '/');
      stored->object = store.open(stored->key, options, call);
    }
    return stored;
  }
  ShardIndex index(*metadata.sharding, metadata.grid.slots());
  stored->object = store.open(
      stored->key, {.head = index.bytes(), .from_end = !metadata.sharding->index_at_start}, call);
  if (!stored->object) return stored;
  try {
    index.check(stored->object->size());
  } catch (const Error& error) {
    fail_about(store.name(stored->key), error);
  }
  stored->index = std::move(index);
  return stored;
}

ObjectPointer ObjectCache::get(std::int64_t number, FunctionRef<ObjectPointer()> open) {
  if (capacity_ == 0) return open();
  const std::shared_ptr<Slot> slot = slot_for(number);
  const std::scoped_lock lock(slot->mutex);
  if (!slot->object) slot->object = open();
  return slot->object;
}

void ObjectCache::clear() {
  const std::scoped_lock lock(mutex_);
  by_number_.clear();
  slots_.clear();
}

std::vector<ObjectPointer> ObjectCache::objects() {
  const std::scoped_lock lock(mutex_);
  std::vector<ObjectPointer> opened;
  for (const auto& slot : slots_) {
    if (slot->object) opened.push_back(slot->object);
  }
  return opened;
}

std::shared_ptr<ObjectCache::Slot> ObjectCache::slot_for(std::int64_t number) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_number_.find(number); found != by_number_.end()) {
    slots_.splice(slots_.begin(), slots_, found->second);
    return slots_.front();
  }
  if (slots_.size() == capacity_) {
    by_number_.erase(slots_.back()->number);
    slots_.pop_back();
  }
  slots_.push_front(std::make_shared<Slot>());
  slots_.front()->number = number;
  by_number_[number] = slots_.begin();
  return slots_.front();
}

}  // namespace headrace
