#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <vector>

#include "runtime/worker_group.h"
#include "stream/checkpoint.h"
#include "stream/chunk_layer_buffer.h"
#include "stream/deadline_waiter.h"
#include "stream/object_sink.h"
#include "stream/stream_plan.h"

namespace headrace::streaming {

// How far an array's frames have come, for any thread to see.
struct FrameCounters {
  std::atomic<std::int64_t> taken = 0;
  std::atomic<std::int64_t> written = 0;
  std::atomic<std::int64_t> safe = 0;
};

// Carries one array's frames to the store. The caller fills a layer buffer, workers encode full
// layer buffers in any order, and one more task publishes them in theirs. The methods are for one
// thread at a time, and throw the first error of any task once all have come to rest.
class EncodePipeline {
 public:
  // The array has `counters.taken` frames. Those in an unfinished layer are read back.
  EncodePipeline(const FrameLayout& layout, const LevelPlan& plan, ObjectSink& sink,
                 Checkpoint& checkpoint, FrameCounters& counters, MemoryReservation& reservation,
                 Call& call, Call& open_call);
  EncodePipeline(const EncodePipeline&) = delete;
  EncodePipeline& operator=(const EncodePipeline&) = delete;
  // Stops the call if tasks are still at work.
  ~EncodePipeline();

  // Waits until a frame can be taken, and returns how many can. Zero if the time is up.
  std::int64_t wait_for_capacity(DeadlineWaiter& waiter);
  // No more than there is room for. The values' first axis is that of the frames.
  void put(const Values& frames, std::int64_t count);
  // Has all frames so far stored. With `force`, also if they have been.
  void start_flush(LayerWrite::Kind kind, bool force, DeadlineWaiter& waiter);
  // Until all that was started is published.
  void wait_until_published(DeadlineWaiter& waiter);

 private:
  struct PendingLayer {
    LayerWrite write;
    ChunkLayerBuffer* buffer = nullptr;
    std::int64_t chunks = 0;
    std::int64_t next_chunk = 0;   // The first chunk that no worker has taken.
    std::int64_t chunks_left = 0;  // Not yet encoded.
  };

  void take_layer_buffer();
  void publish();
  // These need the lock of workers_.
  bool encode_step(Lock& lock, int worker);
  bool wait_or_rethrow(Lock& lock, DeadlineWaiter& waiter, FunctionRef<bool()> done);
  void enqueue(LayerWrite write);
  PendingLayer* next_layer_to_encode();
  PendingLayer* last_encoded();
  bool must_publish_now() const;
  void start_ready_work();
  void abandon_layers_from(std::int64_t layer);

  const FrameLayout& layout_;
  const LevelPlan plan_;
  ObjectSink& sink_;
  Checkpoint& checkpoint_;
  FrameCounters& counters_;
  MemoryReservation& reservation_;
  Call& call_;
  const std::int64_t chunks_per_step_;  // The chunks that a worker takes at a time.
  // These three are the caller's.
  std::vector<std::unique_ptr<ChunkLayerBuffer>> buffers_;
  ChunkLayerBuffer* filling_ = nullptr;
  std::int64_t flushed_frames_;

  // The lock of workers_ guards all below.
  std::vector<ChunkLayerBuffer*> free_buffers_;
  std::vector<std::unique_ptr<WorkerBuffers>> worker_buffers_;  // One for each worker.
  std::list<PendingLayer> pending_;
  bool publishing_ = false;
  Clock::time_point next_publication_;
  // After a failure, only the layers before this one go on.
  std::int64_t first_abandoned_layer_ = INT64_MAX;
  WorkerGroup workers_;
};

}  // namespace headrace::streaming
