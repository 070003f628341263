#pragma once

#include <atomic>
#include <functional>

#include "engine/source/cached_chunks.h"
#include "engine/source/chunk_decoder.h"
#include "engine/source/chunked_source.h"
#include "engine/source/source.h"
#include "plan/occupancy.h"

namespace headrace {

// What lets many short reads, of any number of arrays, share their open objects.
struct SharedObjects {
  ObjectCache& cache;
  const void* array = nullptr;  // Tells this array's objects from the others'.
  // Whatever keeps the array's store alive, if the cache may outlive that.
  std::shared_ptr<const void> owner = {};
  // If it has a cache, remote chunks are kept there under `origin`, the array's origin_of().
  DiskCache::Use disk = {};
  std::uint64_t origin = 0;
};

// Reads the values of a stored array: it opens objects, finds their chunks and decodes them. Local
// objects are read by the worker that decodes them, and remote ones are prefetched.
class StoredSource final : public ChunkedSource {
 public:
  // Called on any thread for each object that is used, or found to be absent.
  using ObjectObserver = std::function<void(std::int64_t object, const StoredObject& stored)>;

  // The callbacks of for_each_chunk().
  struct ChunkVisitor {
    FunctionRef<void(const Box& part, const Dims& chunk, const ChunkInput& input)> stored;
    FunctionRef<void(const Box& box)> absent;
    FunctionRef<void(const Box& box)> unreadable;
    // The visitor reads each chunk whole, so reading its head first would waste a request.
    bool takes_whole = false;
  };

  // `region`, `occupancy` and `read_plan` must outlive the source. It keeps up to `cached` objects
  // open.
  StoredSource(const ArrayRegion& region, const Occupancy& occupancy, const ReadPlan& read_plan,
               std::size_t cached, Call& call, ErrorHandler on_error = {});
  // For a short read. All arguments must outlive the source, and `wanted_boxes` may be null.
  StoredSource(const ArrayRegion& region, const ReadPlan& read_plan, SharedObjects shared,
               const WantedBoxes* wanted_boxes, Call& call, ErrorHandler on_error = {});

  const ArrayRegion& region() const override { return region_; }
  const ChunkDecoder& decoder() const { return decoder_; }
  // Call it before any reading.
  void observe(ObjectObserver observer) { observer_ = std::move(observer); }
  // Throws ErrorKind::changed if the objects that were opened since the previous call may belong to
  // an array that has replaced the region's. It asks the store only if their dates do not rule that
  // out.
  void require_same_array();
  bool saw_absent_object() const { return saw_absent_object_; }

  bool may_hold(const Box& box) const override;
  Walk steps(const Box& tile) const override;
  Walk stored_steps(const Box& tile) const override;
  bool with_array(const Box& step, PrefetchBuffer* fetched, ArrayVisitor visit) override;

  bool fetches() const override { return region_.store->remote(); }
  void fetch(const Box& step, PrefetchBuffer& fetched, MemoryReservation& reservation) override;
  bool reads_ahead() const override;
  void read_ahead(const Box& step, RecentChunks& recent, Workspace& workspace) override;
  void read(const Box& step, PrefetchBuffer* fetched, Receiver& receiver,
            Workspace& workspace) override;
  void validate_cached(const Box& step) override;
  bool read_cached(const Box& step, Receiver& receiver, Workspace& workspace) override;
  // As read(), but passes each chunk to the visitor still encoded.
  void for_each_chunk(const Box& step, PrefetchBuffer* fetched, const ChunkVisitor& visitor,
                      Workspace& workspace);

  // Decodes `part` of a chunk that for_each_chunk() gave, and delivers it to the receiver.
  void place(const Box& part, const Dims& chunk, const ChunkInput& input, Receiver& receiver,
             Workspace& workspace) const;
  // Runs `decode`. If that fails because of the bytes, the error names this chunk's object.
  void naming_errors(const Dims& chunk, FunctionRef<void()> decode) const;
  ObjectCache& cache() { return cache_; }

 private:
  void open(std::int64_t number, std::size_t head, PrefetchBuffer& fetched,
            bool whole_shard = false);
  void note_opened(std::int64_t number, const StoredObject& stored);
  ObjectCache::Key cache_key(std::int64_t number) const;
  void visit_object(const Box& box, PrefetchBuffer& fetched, const ChunkVisitor& visitor,
                    Workspace& workspace);
  // Opens a chunk's object without reading it, and returns true, if the disk cache has the chunk.
  bool open_if_cached(const Dims& chunk, PrefetchBuffer& fetched);
  // Returns false unless the chunk is in the disk cache. `object` may be null, as for
  // CachedChunks::has().
  bool visit_cached(const Box& part, const Dims& chunk, const ObjectPointer& object,
                    const ChunkVisitor& visitor, Workspace& workspace);
  // Returns false if the disk cache does not take it.
  bool keep_on_disk(const Dims& chunk, PrefetchBuffer& fetched) const;
  void fetch_chunks(const Box& step, PrefetchBuffer& fetched, MemoryReservation& reservation);
  void for_each_wanted_range(const Box& part, const Dims& chunk, PrefetchBuffer& fetched,
                             RangeVisitor visit, Workspace& workspace) const;
  bool reads_at_once(const Box& step) const;
  bool job_wants_most_of(const Dims& chunk) const;
  bool wants_whole(const Box& part, const Dims& chunk) const;
  bool wants_whole_shard(const Box& step) const;

  const ArrayRegion& region_;
  const Chain& codecs_;
  const std::size_t head_;  // How many bytes of an object are read as it is opened.
  const Occupancy& occupancy_;
  const ReadPlan& read_plan_;
  Call& call_;
  const ErrorHandler on_error_;
  const ChunkDecoder decoder_;
  ObjectCache own_cache_;
  ObjectCache& cache_ = own_cache_;
  const void* const cache_id_ = nullptr;
  const std::shared_ptr<const void> owner_;
  std::optional<CachedChunks> disk_;
  ObjectObserver observer_;
  // The latest modification time among the objects opened since require_same_array(). An object
  // that is absent or has no date counts as the newest possible.
  std::atomic<std::int64_t> newest_date_ = INT64_MIN;
  std::atomic<bool> saw_absent_object_ = false;
};

}  // namespace headrace
