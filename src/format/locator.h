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

// One version of a chunk's or a shard's object, or the fact that there is none.
struct StoredObject {
  // Where the chunk in this slot lies; empty if it is absent.
  std::optional<ByteRange> find(std::int64_t slot) const {
    if (!object) return std::nullopt;
    return index ? index->find(slot) : ByteRange{header, object->size() - header};
  }

  std::string key;
  std::unique_ptr<Object> object;
  std::optional<ShardIndex> index;
  // The rest is about a lone chunk, which is one that is not in a shard.
  std::uint64_t header = 0;  // The bytes that come before it.
  // Set if it holds only this much from its corner on, packed densely. The rest of it is fill.
  std::optional<Dims> extents;
  // Set if it is not encoded as the array's others are, or has other extents.
  std::optional<Chain> codecs;
};

using ObjectPointer = std::shared_ptr<const StoredObject>;

// Finds the chunks of an array that lies inside a file, or in several. Thread-safe, and usable in
// a forked child.
class Locator {
 public:
  using Visitor = FunctionRef<void(std::int64_t number, std::uint64_t stored_size)>;

  virtual ~Locator() = default;

  // The chunk with this number, in C order; it leaves `key` empty. With OpenOptions::head, as
  // Store::open(). An error names the file.
  virtual StoredObject open(std::int64_t number, const OpenOptions& options, Call& call) const = 0;
  // For messages, where that differs from the array's name and the chunk's position.
  virtual std::optional<std::string> name(std::int64_t /*number*/) const { return std::nullopt; }
  // Visits each stored chunk once, in any order, and perhaps absent ones too.
  virtual void list(Visitor visit, Call& call) const = 0;
  // Differs between versions of the files. Throws ErrorKind::changed if they are no longer those
  // that were opened.
  virtual std::string version(Call& call) const = 0;
  // The most that it takes during a job, beyond what it holds already.
  virtual std::size_t memory() const { return 0; }
};

// Opens the object with this number, in one request. That also reads a shard's index, or else the
// start of the chunk into OpenOptions::head.
ObjectPointer open_object(Store& store, const Metadata& metadata, std::int64_t number,
                          const OpenOptions& options, Call& call);

// Opens the object with this number only to learn its version and its size. It reads neither a
// shard's index, which may be large, nor an N5 block's header, so the result cannot find() a chunk.
StoredObject open_without_index(Store& store, const Metadata& metadata, std::int64_t number,
                                Call& call);

// The most recently used objects of one array, so that all who read an object see the same version
// of it, and its index is read once. Thread-safe.
class ObjectCache {
 public:
  // In objects. With zero, every get() opens its object.
  explicit ObjectCache(std::size_t capacity) : enabled_(capacity > 0), objects_(capacity) {}

  // Calls `open` if need be. Others who want the same object wait for that.
  ObjectPointer get(std::int64_t number, FunctionRef<ObjectPointer()> open);
  void clear() { objects_.erase_range(INT64_MIN, INT64_MAX); }
  // The most recently used first.
  std::vector<ObjectPointer> objects() { return objects_.values(); }

 private:
  using Objects = LoadingCache<std::int64_t, StoredObject>;

  const bool enabled_;
  Objects objects_;
};

}  // namespace headrace
