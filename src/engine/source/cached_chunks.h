#pragma once

#include <functional>

#include "engine/array_region.h"
#include "format/locator.h"
#include "store/disk_cache/disk_cache.h"

namespace headrace {

// A hash of all in a location that can decide which bytes it gives. Unlike Store::identity(), that
// includes a URL's query and the headers that are sent.
std::uint64_t origin_of(const Location& location);

// The chunks of one remote array in a DiskCache. A chunk is given by its position in the region's
// grid. Thread-safe.
//
// An entry is valid only for the version of its object that it was read from. So some process must
// have opened that object, with a request, since the epoch began, unless the store is immutable.
class CachedChunks {
 public:
  // Opens a chunk's object in its store.
  using OpenStored = std::function<ObjectPointer()>;

  // `region` and `call` must outlive it.
  CachedChunks(const DiskCache::Use& use, std::uint64_t origin, const ArrayRegion& region,
               Call& call);

  bool has_any_version(const Dims& chunk) const;
  // Whether it has the chunk as it is in `object`, which must have been opened in this epoch. That
  // validates the entry. If `object`
  // is null, whether it has the chunk and needs no object to use it.
  bool has(const Dims& chunk, const StoredObject* object) const;
  // The chunk as an unsharded object, or null unless has(). If the entry turns out to be damaged,
  // it is removed, and the stored object stands in for it. The result must not outlive this.
  ObjectPointer open(const Dims& chunk, const StoredObject* object, OpenStored open_stored) const;
  // As DiskCache::insert(), for a chunk that `object` has.
  bool insert(const Dims& chunk, const StoredObject& object,
              FunctionRef<Bytes(std::uint64_t offset)> piece) const;
  // For a KeyLock.
  std::string name_of(const Dims& chunk) const;

 private:
  class ChunkObject;

  DiskCache::Key key_of(const Dims& chunk) const;
  std::uint64_t version_of(const Object& object) const;
  bool matches(const CacheEntry& entry, const Dims& chunk, const StoredObject& object) const;
  std::optional<CacheEntry> find(const Dims& chunk, const StoredObject* object) const;

  const DiskCache::Use use_;
  const ArrayRegion& region_;
  Call& call_;
  const bool immutable_;
  DiskCache::Key array_;
};

}  // namespace headrace
