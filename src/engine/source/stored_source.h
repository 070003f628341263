#pragma once

#include <atomic>
#include <functional>

#include "engine/source/chunk_decoder.h"
#include "engine/source/source.h"
#include "plan/occupancy.h"

namespace headrace {

// The values of a stored array.
class StoredSource final : public Source {
 public:
  // Hears of an error with the object of this number. True lets the job go on without it.
  using Tolerate = std::function<bool(std::int64_t object, const Error& error)>;
  // Hears, on any thread, of each object that is used, or found to be absent.
  using ObjectObserver = std::function<void(std::int64_t object, const StoredObject& stored)>;

  struct ChunkVisitor {
    FunctionRef<void(const Box& part, const Dims& chunk, const ChunkInput& input)> stored;
    FunctionRef<void(const Box& box)> absent;
    FunctionRef<void(const Box& box)> unreadable;
    // The visitor will read each chunk whole, so its head should not be read apart.
    bool takes_whole = false;
  };

  // It borrows the first three.
  StoredSource(const Region& region, const Occupancy& occupancy, const ReadPlan& read_plan,
               std::size_t cached, Call& call, Tolerate on_error = {});
  // For one of many short reads, of any number of arrays, that keep their objects in `cache`. The
  // numbers of this array's start at `first_object` there. It borrows all; `box_filter` may be
  // null.
  StoredSource(const Region& region, const Occupancy& occupancy, const ReadPlan& read_plan,
               ObjectCache& cache, std::int64_t first_object, const BoxFilter* box_filter,
               Call& call);

  const Region& region() const { return region_; }
  const ChunkDecoder& decoder() const { return decoder_; }
  // Before any reading.
  void observe(ObjectObserver observer) { observer_ = std::move(observer); }
  // Throws ErrorKind::changed if what has been opened since the last time may not be of the
  // region's array. It asks the store only where the objects' dates leave that open.
  void require_same_array();
  bool saw_absent_object() const { return saw_absent_object_; }

  bool may_hold(const Box& box) const override;
  Walk steps(const Box& tile) const override;
  // The same, leaving out the steps that hold nothing.
  Walk stored_steps(const Box& tile) const;

  bool fetches() const override { return region_.store->remote(); }
  void fetch(const Box& step, PrefetchBuffer& fetched, MemoryReservation& reservation) override;
  void read(const Box& step, PrefetchBuffer* fetched, Receiver& receiver,
            Workspace& workspace) override;
  void for_each_chunk(const Box& step, PrefetchBuffer* fetched, const ChunkVisitor& visitor,
                      Workspace& workspace);

  void place(const Box& part, const Dims& chunk, const ChunkInput& input, Receiver& receiver,
             Workspace& workspace) const;
  // Runs `decode`, blaming a fault in the bytes on the object that holds this chunk.
  void naming_errors(const Dims& chunk, FunctionRef<void()> decode) const;
  ObjectCache& cache() { return cache_; }

 private:
  void open(std::int64_t number, std::size_t head, PrefetchBuffer& fetched);
  void note_opened(std::int64_t number, const StoredObject& stored);
  void visit_object(const Box& box, PrefetchBuffer& fetched, const ChunkVisitor& visitor);
  void fetch_chunks(const Box& step, PrefetchBuffer& fetched, MemoryReservation& reservation);
  bool wants_whole(const Box& part, const Dims& chunk) const;

  const Region& region_;
  const Chain& codecs_;
  const std::size_t head_;  // What is read of an object as it is opened.
  const Occupancy& occupancy_;
  const ReadPlan& read_plan_;
  Call& call_;
  const Tolerate on_error_;
  const ChunkDecoder decoder_;
  ObjectCache own_cache_;
  ObjectCache& cache_ = own_cache_;
  const std::int64_t first_object_ = 0;
  ObjectObserver observer_;
  // The latest date of an object since require_same_array(). One without a date counts as newest.
  std::atomic<std::int64_t> newest_date_ = INT64_MIN;
  std::atomic<bool> saw_absent_object_ = false;
};

}  // namespace headrace
