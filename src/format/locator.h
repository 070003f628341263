// Finds the stored bytes of a chunk: by key in Zarr and N5, and through a Locator in other formats.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/lru_cache.h"
#include "format/metadata.h"
#include "format/shard_index.h"
#include "store/store.h"

namespace headrace {

// One version of an object, which is a shard or an unsharded chunk, and what is needed to decode
// it.
struct StoredObject {
  // Returns where the chunk in this slot lies within the object, or nothing if it is absent.
  std::optional<ByteRange> find(std::int64_t slot) const {
    if (!object) return std::nullopt;
    return index ? index->find(slot) : ByteRange{header, object->size() - header};
  }

  std::string key;
  std::unique_ptr<Object> object;   // Null if the object is absent, and so reads as fill.
  std::optional<ShardIndex> index;  // Set for a shard.
  // The remaining members apply only to an unsharded chunk.
  //
  // The size of a header that precedes the encoded bytes.
  std::uint64_t header = 0;
  // Set if the chunk holds only these extents, counted from its origin and packed densely. The rest
  // of the chunk reads as fill.
  std::optional<Dims> extents;
  // Replaces Metadata::codecs. It must be set if the chunk is encoded differently from the others,
  // or if its `extents` give it another decoded size.
  std::optional<Chain> codecs;
};

using ObjectPointer = std::shared_ptr<const StoredObject>;

// Finds the chunks of an array that lies inside one or more files. A format implements this, and
// the engine does the fetching and decoding.
//
// An implementation must be thread-safe and usable in a forked child. It must not mix two versions
// of a file, which PinnedFile ensures. Chunks are numbered in C order over Grid::objects_along.
class Locator {
 public:
  using Visitor = FunctionRef<void(std::int64_t number, std::uint64_t stored_size)>;

  virtual ~Locator() = default;

  // Opens the chunk with this number, usually with PinnedFile::slice(). It must honour
  // OpenOptions::head as Store::open() does, and leaves StoredObject::key empty. Errors must name
  // the file.
  virtual StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const = 0;
  // The chunk's name in messages. Nothing means the default: the array's name and the chunk's
  // position.
  virtual std::optional<std::string> name(std::int64_t /*number*/) const { return std::nullopt; }
  // Visits each stored chunk once, in any order. It may also visit absent chunks, if telling them
  // apart is expensive.
  virtual void list(Visitor visit, Call& call) const = 0;
  // Returns a text that identifies this version of the files. Throws ErrorKind::changed if they
  // have changed since they were opened. Empty if nothing shows whether the values have changed.
  virtual std::string version(Call& call) const = 0;
  // The most memory that the locator allocates during a job, beyond what it already holds.
  virtual std::size_t memory() const { return 0; }
};

// Opens the object with this number, in any format. The same request reads a shard's index or, for
// an unsharded chunk, its first bytes into OpenOptions::head. The result is never null.
ObjectPointer open_object(Store& store, const Metadata& metadata, std::int64_t number,
                          const OpenOptions& options, Call& call);

// The same for a shard. If `space` is larger than the index, the request fills it with the bytes
// next to the index too, and the result has their range.
std::pair<ObjectPointer, ByteRange> open_shard(Store& store, const Metadata& metadata,
                                               std::int64_t number, MutableBytes space, Call& call);

// Opens the object with this number only to learn its version and its size. It reads neither a
// shard's index, which may be large, nor an N5 block's header, so the result cannot find() a chunk.
StoredObject open_without_index(Store& store, const Metadata& metadata, std::int64_t number,
                                Call& call);

// An LRU cache of open objects. Readers of a cached object see the same version of it, and its
// index is read only once. Thread-safe.
class ObjectCache {
 public:
  struct Key {
    std::uintptr_t array = 0;  // Tells apart the arrays that share the cache.
    std::int64_t object = 0;
    friend auto operator<=>(const Key&, const Key&) = default;
  };

  // `capacity` counts objects. If it is zero, every get() opens its object.
  explicit ObjectCache(std::size_t capacity) : enabled_(capacity > 0), objects_(capacity) {}

  // Calls `open` on a miss. Other threads that want the same object wait for that call.
  ObjectPointer get(const Key& key, FunctionRef<ObjectPointer()> open);
  // Null unless it is open already.
  ObjectPointer find(const Key& key) { return objects_.find(key); }
  void clear() { objects_.erase_range({}, {UINTPTR_MAX, INT64_MAX}); }
  // The most recently used first.
  std::vector<ObjectPointer> objects() { return objects_.values(); }

 private:
  using Objects = LoadingCache<Key, StoredObject>;

  const bool enabled_;
  Objects objects_;
};

}  // namespace headrace
