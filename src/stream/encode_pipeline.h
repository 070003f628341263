#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <optional>

#include "runtime/worker_group.h"
#include "stream/checkpoint.h"
#include "stream/deadline_waiter.h"
#include "stream/object_sink.h"
#include "stream/pipeline_buffers.h"

namespace headrace::streaming {

// The progress of one array, in frames from its start. Any thread may read it.
struct FrameCounters {
  std::atomic<std::int64_t> taken = 0;    // Copied or borrowed from the caller.
  std::atomic<std::int64_t> written = 0;  // Encoded and given to the sink.
  std::atomic<std::int64_t> safe = 0;     // Published and counted by the checkpoint.
};

// A stack of frames, whose first axis counts them.
struct Frames {
  Values values;
  std::shared_ptr<const void> owner = {};  // As in AppendOptions.
};

// Takes one level's frames to the store in three stages: the caller fills a layer buffer, workers
// encode the chunks of full layers concurrently, and one task publishes the layers in order. The
// methods are for one thread at a time.
//
// Invariants:
// - pending_ holds the layer writes that are enqueued and not yet published, oldest first. Only a
//   fully encoded prefix of it is published, so the safe frames have no gaps.
// - Memory is bounded by the plan's number of layer buffers and of layers in flight. The buffer of
//   a full layer is free again, and its borrowed frames are released, as soon as it is encoded.
// - A flush encodes the partly filled layer from the buffer that the caller is filling. It starts
//   only when all earlier writes are published, and no frame is accepted until it is published
//   itself. The buffer keeps its frames, and the layer is encoded again when it has more.
// - If encoding fails, that layer and all later ones are abandoned, while earlier ones are still
//   published. If publishing fails, all are abandoned. A method that waits throws the first error,
//   once no worker or task is running.
class EncodePipeline {
 public:
  // The array already has `counters.taken` frames. Those in an incomplete layer are read back.
  // `call` is for the background work, and `open_call` is used only by the constructor. All other
  // references but `plan` must outlive the pipeline.
  EncodePipeline(const FrameLayout& layout, const LevelPlan& plan, ObjectSink& sink,
                 Checkpoint& checkpoint, FrameCounters& counters, SpareMemory& memory, Call& call,
                 Call& open_call);
  EncodePipeline(const EncodePipeline&) = delete;
  EncodePipeline& operator=(const EncodePipeline&) = delete;
  // Stops the call if workers or tasks are still running.
  ~EncodePipeline();

  // Waits until a frame can be accepted, and returns how many fit in the current layer. Returns
  // zero if the waiter's deadline passes first.
  std::int64_t wait_for_capacity(DeadlineWaiter& waiter);
  // Takes `count` frames, at most as many as wait_for_capacity() returned.
  void put(const Frames& frames, std::int64_t count);
  // Starts to store all frames so far. With `force`, it does so even if none has arrived since the
  // last flush.
  void start_flush(LayerWrite::Kind kind, bool force, DeadlineWaiter& waiter);
  // Waits until everything that is enqueued has been published.
  void wait_until_published(DeadlineWaiter& waiter);

 private:
  // An enqueued layer write, and how far its encoding has come.
  struct PendingLayer {
    LayerWrite write;
    ChunkLayerBuffer* buffer = nullptr;
    std::int64_t chunks = 0;
    std::int64_t next_chunk = 0;   // The first chunk that no worker has taken.
    std::int64_t chunks_left = 0;  // Not yet encoded.
  };

  // The publishing task. It publishes all layers that are encoded by the time that it is due.
  void publish();
  // The methods from here on need the lock of workers_.
  bool encode_step(Lock& lock);
  bool wait_or_rethrow(Lock& lock, DeadlineWaiter& waiter, FunctionRef<bool()> done);
  void enqueue(LayerWrite write);
  PendingLayer* next_layer_to_encode();
  // The last layer of the fully encoded prefix of pending_, or null.
  PendingLayer* last_encoded();
  // Whether to publish without waiting for next_publication_: after an error, for a flush, or
  // because the queue blocks the caller, or is half full and could soon do so.
  bool must_publish_now() const;
  void start_ready_work();
  void abandon_layers_from(std::int64_t layer);

  const FrameLayout& layout_;
  const LevelPlan plan_;
  ObjectSink& sink_;
  Checkpoint& checkpoint_;
  FrameCounters& counters_;
  Call& call_;
  const std::int64_t chunks_per_step_;

  // Used only by the calling thread.
  ChunkLayerBuffer* filling_ = nullptr;
  std::int64_t flushed_frames_;  // The frame count at the last flush, or at the start.

  // The lock of workers_ guards all below.
  PipelineBuffers buffers_;
  std::list<PendingLayer> pending_;
  bool queue_blocks_caller_ = false;  // Only a publication can make room for the next layer.
  bool publishing_ = false;
  Clock::time_point next_publication_;
  // After a failure, only the layers before this one are still encoded and published.
  std::int64_t first_abandoned_layer_ = INT64_MAX;
  WorkerGroup workers_;
  std::optional<Budget::HolderListener> holder_listener_;  // It uses all of the above.
};

}  // namespace headrace::streaming
