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
  return open_shard(store, metadata, number, {}, call).first;
}

std::pair<ObjectPointer, ByteRange> open_shard(Store& store, const Metadata& metadata,
                                               std::int64_t number, MutableBytes space,
                                               Call& call) {
  auto stored = std::make_shared<StoredObject>();
  stored->key = metadata.key(number);
  ShardIndex index(*metadata.sharding, metadata.grid.slots());
  const MutableBytes entries = index.bytes();
  const bool from_end = !metadata.sharding->index_at_start;
  const bool reads_chunks = space.size() > entries.size();
  stored->object = store.open(stored->key, {reads_chunks ? space : entries, from_end}, call);
  if (!stored->object) return {stored, {}};
  const std::uint64_t size = stored->object->size();
  const std::uint64_t read = reads_chunks ? std::min<std::uint64_t>(size, space.size()) : 0;
  if (read >= entries.size())
    std::ranges::copy(space.subspan(from_end ? read - entries.size() : 0, entries.size()),
                      entries.begin());
  try {
    index.check(size);
  } catch (const Error& error) {
    rethrow_with_name(store.name(stored->key), error);
  }
  stored->index = std::move(index);
  return {stored, {from_end ? size - read : 0, read}};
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
