#include "engine/source/cached_chunks.h"

#include "base/fail.h"
#include "base/fingerprint.h"
#include "format/n5/block.h"
#include "runtime/timing.h"

namespace headrace {

class CachedChunks::ChunkObject final : public Object {
 public:
  ChunkObject(const CachedChunks& chunks, const Dims& chunk, CacheEntry entry,
              OpenStored open_stored)
      : chunks_(chunks),
        chunk_(chunk),
        entry_(std::move(entry)),
        open_stored_(std::move(open_stored)) {}

  std::uint64_t size() const override { return entry_.header().size; }
  void read(std::uint64_t offset, MutableBytes out, Call& call) const override {
    if (entry_.read(offset, out)) return;
    chunks_.use_.cache->remove(chunks_.key_of(chunk_), call);
    const ArrayRegion& region = chunks_.region_;
    const ObjectPointer stored = open_stored_();
    if (!chunks_.matches(entry_, chunk_, *stored)) {
      fail(ErrorKind::changed, "{}: was replaced or erased while it was being read",
           region.object_name(region.grid.object_of(chunk_)));
    }
    stored->object->read(stored->find(region.grid.slot_of(chunk_))->offset + offset, out, call);
  }

 private:
  const CachedChunks& chunks_;
  const Dims chunk_;
  const CacheEntry entry_;
  const OpenStored open_stored_;
};

std::uint64_t origin_of(const Location& location) {
  std::uint64_t hash = fingerprint(location.url);
  for (const auto& [key, value] : location.options) {
    if (key.starts_with("header.")) hash = fingerprint(value, fingerprint(key, hash));
  }
  return hash;
}

CachedChunks::CachedChunks(const DiskCache::Use& use, std::uint64_t origin,
                           const ArrayRegion& region, Call& call)
    : use_(use), region_(region), call_(call), immutable_(region.store->traits().immutable) {
  const std::string array = region.store->identity() + ' ' + layout_text(*region.metadata);
  array_ = {fingerprint(array, origin), fingerprint(array, ~origin)};
}

std::string CachedChunks::name_of(const Dims& chunk) const {
  return fmt::format("{:016x}", key_of(chunk).name);
}

DiskCache::Key CachedChunks::key_of(const Dims& chunk) const {
  // An object's number changes when the array grows, but its key does not.
  const std::int64_t object = region_.grid.object_of(chunk);
  const std::string place =
      fmt::format("{} {}", region_.metadata->key(object), region_.grid.slot_of(chunk));
  return {fingerprint(place, array_.name), fingerprint(place, array_.check)};
}

std::uint64_t CachedChunks::version_of(const Object& object) const {
  const std::string version = object.version();
  // An object that has just been modified may share its tag with a replacement, so its entry serves
  // only this epoch.
  return version.empty() ? fingerprint(object.tag(), use_.cache->id())
                         : fingerprint(version, object.size());
}

bool CachedChunks::has_any_version(const Dims& chunk) const {
  return use_.cache->find(key_of(chunk)).has_value();
}

bool CachedChunks::matches(const CacheEntry& entry, const Dims& chunk,
                           const StoredObject& object) const {
  const auto range = object.find(region_.grid.slot_of(chunk));
  return range && range->size == entry.header().size &&
         (immutable_ || entry.header().version == version_of(*object.object));
}

std::optional<CacheEntry> CachedChunks::find(const Dims& chunk, const StoredObject* object) const {
  // Outside Zarr, opening a chunk also tells its extents and its codecs.
  if (object == nullptr && (region_.metadata->locator || header_size(*region_.metadata) > 0))
    return std::nullopt;
  auto entry = use_.cache->find(key_of(chunk));
  if (!entry) return std::nullopt;
  if (object == nullptr)
    return immutable_ || use_.cache->is_validated(*entry) ? std::move(entry) : std::nullopt;
  if (!matches(*entry, chunk, *object)) return std::nullopt;
  if (!immutable_) use_.cache->note_validated(*entry);
  return entry;
}

bool CachedChunks::has(const Dims& chunk, const StoredObject* object) const {
  return find(chunk, object).has_value();
}

ObjectPointer CachedChunks::open(const Dims& chunk, const StoredObject* object,
                                 OpenStored open_stored) const {
  const ScopedTimer timed(call_, Work::storage);
  auto entry = find(chunk, object);
  if (!entry) return nullptr;
  use_.cache->note_use(*entry, use_);
  auto cached = std::make_shared<StoredObject>();
  cached->object =
      std::make_unique<ChunkObject>(*this, chunk, std::move(*entry), std::move(open_stored));
  if (object != nullptr) {
    cached->extents = object->extents;
    cached->codecs = object->codecs;
  }
  return cached;
}

bool CachedChunks::insert(const Dims& chunk, const StoredObject& object,
                          FunctionRef<Bytes(std::uint64_t offset)> piece) const {
  if (!immutable_ && object.object->tag().empty()) {
    call_.warn(
        "chunks are not cached, since their store gives no version by which a change would show. "
        "If it is a URL whose data never changes, say so with the storage option immutable=true.");
    return false;
  }
  return use_.cache->insert(key_of(chunk), version_of(*object.object),
                            object.find(region_.grid.slot_of(chunk))->size, use_, piece, call_);
}

}  // namespace headrace
