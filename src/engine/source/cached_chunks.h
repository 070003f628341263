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
// An entry is valid only for the version of its object that it was read from, so that object must
// have been opened, with a request, since the epoch began. Only an immutable store needs no
// request.
class CachedChunks {
 public:
  // Reads a range of a chunk from its store.
  using ReadStored = std::function<void(std::uint64_t offset, MutableBytes out)>;

  // `region` and `call` must outlive it.
  CachedChunks(const DiskCache::Use& use, std::uint64_t origin, const ArrayRegion& region,
               Call& call);

  // Whether open() works without the chunk's object.
  bool needs_no_object() const;
  bool has_any_version(const Dims& chunk) const;
  bool has(const Dims& chunk, const StoredObject& object) const;
  // The chunk as an unsharded object, or null if it is not cached. If the entry turns out to be
  // damaged, it is removed, and `read_stored` stands in for it.
  ObjectPointer open(const Dims& chunk, const StoredObject* object, ReadStored read_stored) const;
  // As DiskCache::insert(), for a chunk that `object` has.
  bool insert(const Dims& chunk, const StoredObject& object,
              FunctionRef<Bytes(std::uint64_t offset)> piece) const;
  // For a KeyLock.
  std::string name_of(const Dims& chunk) const;

 private:
  DiskCache::Key key_of(const Dims& chunk) const;
  std::uint64_t version_of(const Object& object) const;
  std::optional<CacheEntry> find(const Dims& chunk, const StoredObject* object) const;

  const DiskCache::Use use_;
  const ArrayRegion& region_;
  Call& call_;
  const bool immutable_;
  DiskCache::Key array_;
};

}  // namespace headrace
