#include "format/locator.h"

#include <algorithm>

#include "base/fail.h"
#include "format/n5/block.h"

namespace headrace {
namespace {

StoredObject open_by_key(Store& store, const Metadata& metadata, std::int64_t number,
                         const OpenOptions& options, Call& call) {
  StoredObject stored = {.key = metadata.key(number)};
  stored.object = store.open(stored.key, options, call);
  if (!stored.object && metadata.keys.separator_unknown) {
    std::ranges::replace(stored.key, '.', '/');
    stored.object = store.open(stored.key, options, call);
  }
  return stored;
}

}  // namespace

ObjectPointer open_object(Store& store, const Metadata& metadata, std::int64_t number,
                          const OpenOptions& options, Call& call) {
  if (metadata.locator) {
    return std::make_shared<StoredObject>(metadata.locator->open(number, options, call));
  }
  if (metadata.format == Format::n5) {
    return std::make_shared<StoredObject>(open_n5_block(store, metadata, number, options, call));
  }
  if (!metadata.sharding) {
    return std::make_shared<StoredObject>(open_by_key(store, metadata, number, options, call));
  }
  auto stored = std::make_shared<StoredObject>();
  stored->key = metadata.key(number);
  ShardIndex index(*metadata.sharding, metadata.grid.slots());
  stored->object = store.open(
      stored->key, {.head = index.bytes(), .from_end = !metadata.sharding->index_at_start}, call);
  if (!stored->object) return stored;
  try {
    index.check(stored->object->size());
  } catch (const Error& error) {
    rethrow_with_name(store.name(stored->key), error);
  }
  stored->index = std::move(index);
  return stored;
}

StoredObject open_without_index(Store& store, const Metadata& metadata, std::int64_t number,
                                Call& call) {
  return metadata.locator ? metadata.locator->open(number, {}, call)
                          : open_by_key(store, metadata, number, {}, call);
}

ObjectPointer ObjectCache::get(const Key& key, FunctionRef<ObjectPointer()> open) {
  if (!enabled_) return open();
  return objects_.get(key, [&] { return Objects::Loaded{open()}; });
}

}  // namespace headrace
