#include "stream/encode_pipeline.h"

#include <algorithm>

#include "runtime/timing.h"
#include "stream/layer_encoder.h"

namespace headrace::streaming {
namespace {

// A worker takes about this many bytes of chunks at a time. Larger steps need less locking and
// fewer writes, and smaller ones spread a layer over more workers.
constexpr std::size_t kEncodeStepSize = 1 * kMiB;
// The usual pause between publications. Each one rewrites the metadata, which a bucket allows about
// once a second. On a disk, the pause lets small layers share one rewrite and one sync.
constexpr std::chrono::milliseconds kLocalPublicationInterval(20);
constexpr std::chrono::milliseconds kRemotePublicationInterval(1200);

ThreadPool& pool_for(const FrameLayout& layout, const LevelPlan& plan) {
  // Workers that mostly wait for the store must not hold up the process's other calls.
  return plan.direct || layout.store->remote() ? job_pool() : cpu_pool();
}

}  // namespace

EncodePipeline::EncodePipeline(const FrameLayout& layout, const LevelPlan& plan, ObjectSink& sink,
                               Checkpoint& checkpoint, FrameCounters& counters, SpareMemory& memory,
                               Call& call, Call& open_call)
    : layout_(layout),
      plan_(plan),
      sink_(sink),
      checkpoint_(checkpoint),
      counters_(counters),
      call_(call),
      chunks_per_step_(
          static_cast<std::int64_t>(ceil_div(kEncodeStepSize, layout.metadata.codecs.size()))),
      flushed_frames_(counters.taken),
      buffers_(layout, plan_, memory, call),
      // After an error, earlier layers and the other levels of a pyramid are still saved.
      workers_(
          {.pool = pool_for(layout, plan), .max_workers = plan.workers, .error_stops_call = false},
          call, [this](Lock& lock, int /*worker*/) { return encode_step(lock); }) {
  buffers_.prepare(open_call);
  if (const std::int64_t layer = layout.layers.slab_of(flushed_frames_);
      flushed_frames_ > layout.layers.first_frame(layer)) {
    filling_ = buffers_.take_layer(0);
    filling_->begin(layer);
    Workspace workspace(memory.reservation(), open_call);
    filling_->load_stored_frames(flushed_frames_, workspace);
  }
  const auto shrink = [this] {
    const Lock lock = workers_.lock();
    buffers_.shrink(std::ssize(pending_));
  };
  holder_listener_.emplace(memory.reservation().budget(), shrink);
  shrink();
}

EncodePipeline::~EncodePipeline() {
  Lock lock = workers_.lock();
  if (!workers_.idle()) call_.stop();
  workers_.halt_and_wait(lock);
}

bool EncodePipeline::wait_or_rethrow(Lock& lock, DeadlineWaiter& waiter, FunctionRef<bool()> done) {
  const auto done_or_failed = [&] { return workers_.error() ? workers_.idle() : done(); };
  const bool in_time = waiter.wait(lock, workers_.changed(), done_or_failed);
  if (in_time && workers_.error()) std::rethrow_exception(workers_.error());
  return in_time;
}

std::int64_t EncodePipeline::wait_for_capacity(DeadlineWaiter& waiter) {
  const std::int64_t taken = counters_.taken;
  const std::int64_t layer = layout_.layers.slab_of(taken);
  const auto has_capacity = [&] {
    // A flush whose caller was interrupted is still running, and still uses the buffer.
    if (!pending_.empty() && pending_.back().write.kind != LayerWrite::Kind::full) return false;
    if (filling_ != nullptr) return true;
    filling_ = buffers_.take_layer(std::ssize(pending_));
    if (filling_ != nullptr) filling_->begin(layer);
    const bool is_full =
        filling_ == nullptr && std::ssize(pending_) >= buffers_.max_layers_in_flight();
    if (!std::exchange(queue_blocks_caller_, is_full) && is_full) workers_.changed().notify_all();
    return filling_ != nullptr;
  };
  Lock lock = workers_.lock();
  if (!wait_or_rethrow(lock, waiter, has_capacity)) return 0;
  return layout_.layers.first_frame(layer + 1) - taken;
}

void EncodePipeline::put(const Frames& frames, std::int64_t count) {
  const std::int64_t first = counters_.taken;
  const int leading_axes = layout_.leading_axes;
  const Dims& strides = frames.values.strides;
  FrameRun run = {first, first + count, frames.values, frames.owner};
  run.values.offset -= first * strides[0];
  run.values.strides = each_axis(layout_.grid().rank(), [&](int axis) {
    return axis < leading_axes ? layout_.frame_strides[axis] * strides[0]
                               : strides[axis - leading_axes + 1];
  });
  filling_->add(run);
  counters_.taken = run.end;
  const std::int64_t layer = layout_.layers.slab_of(first);
  if (run.end < layout_.layers.first_frame(layer + 1)) return;
  const Lock lock = workers_.lock();
  enqueue({.kind = LayerWrite::Kind::full, .layer = layer, .end = run.end});
  filling_ = nullptr;
}

void EncodePipeline::start_flush(LayerWrite::Kind kind, bool force, DeadlineWaiter& waiter) {
  Lock lock = workers_.lock();
  wait_or_rethrow(lock, waiter, [&] {
    return pending_.empty() || pending_.back().write.kind == LayerWrite::Kind::full;
  });
  if (filling_ != nullptr) {
    // The layer will be encoded again, and the caller may reuse its memory after a flush.
    const ScopedUnlock unlocked(lock);
    filling_->copy_borrowed();
  }
  const std::int64_t end = counters_.taken;
  const bool has_new_frames = flushed_frames_ != end || force;
  if (!has_new_frames && kind == LayerWrite::Kind::flush) return;
  checkpoint_.expire_owner_check();
  const std::int64_t layer = layout_.layers.slab_of(end);
  const bool layer_has_frames = end > layout_.layers.first_frame(layer);
  // Chunks that an earlier flush stored apart must be written again, in their final place.
  const bool has_chunks =
      layer_has_frames && (has_new_frames || sink_.stores_partial_chunks_apart());
  enqueue({.kind = kind, .layer = layer, .end = end, .has_chunks = has_chunks});
  flushed_frames_ = end;
}

void EncodePipeline::wait_until_published(DeadlineWaiter& waiter) {
  Lock lock = workers_.lock();
  wait_or_rethrow(lock, waiter, [&] { return pending_.empty() && workers_.idle(); });
}

void EncodePipeline::enqueue(LayerWrite write) {
  write.shape_may_differ = write.kind == LayerWrite::Kind::flush ||
                           flushed_frames_ > layout_.layers.first_frame(write.layer);
  const std::int64_t chunks = write.has_chunks ? layout_.layers.blocks() : 0;
  pending_.push_back({.write = write, .buffer = filling_, .chunks = chunks, .chunks_left = chunks});
  start_ready_work();
}

EncodePipeline::PendingLayer* EncodePipeline::next_layer_to_encode() {
  for (PendingLayer& pending : pending_) {
    const bool may_start =
        pending.write.kind == LayerWrite::Kind::full || &pending == &pending_.front();
    if (pending.next_chunk < pending.chunks && may_start &&
        pending.write.layer < first_abandoned_layer_)
      return &pending;
  }
  return nullptr;
}

EncodePipeline::PendingLayer* EncodePipeline::last_encoded() {
  PendingLayer* last = nullptr;
  for (PendingLayer& pending : pending_) {
    if (pending.chunks_left > 0) break;
    last = &pending;
  }
  return last;
}

bool EncodePipeline::must_publish_now() const {
  return workers_.halted() || workers_.error() || queue_blocks_caller_ ||
         2 * std::ssize(pending_) >= LevelPlan::max_layers_in_flight(plan_.layer_buffers) ||
         pending_.back().write.kind != LayerWrite::Kind::full;
}

void EncodePipeline::start_ready_work() {
  if (next_layer_to_encode() != nullptr) workers_.wake_worker();
  if (const PendingLayer* pending = last_encoded(); pending != nullptr) {
    counters_.written = pending->write.end;
    if (!publishing_ && pending->write.layer < first_abandoned_layer_) {
      publishing_ = true;
      workers_.start_task(job_pool(), [this] { publish(); });
    }
  }
  workers_.changed().notify_all();
}

// Call it from a catch block: it records the current exception.
void EncodePipeline::abandon_layers_from(std::int64_t layer) {
  workers_.record_error();
  first_abandoned_layer_ = std::min(first_abandoned_layer_, layer);
}

bool EncodePipeline::encode_step(Lock& lock) {
  PendingLayer* const pending = next_layer_to_encode();
  if (pending == nullptr) return false;
  ChunkLayerBuffer& layer = *pending->buffer;
  std::unique_ptr<WorkerBuffers> worker = buffers_.take_worker(layer.has_only_borrowed());
  if (!worker) return false;
  const std::int64_t first = pending->next_chunk;
  const std::int64_t last = std::min(first + chunks_per_step_, pending->chunks);
  pending->next_chunk = last;
  if (next_layer_to_encode() != nullptr) workers_.wake_worker();
  try {
    {
      const ScopedUnlock unlocked(lock);
      checkpoint_.check_owner_cached(call_);
      encode_chunks(layout_, pending->write, first, last, layer, sink_, *worker);
    }
    if (pending->chunks_left == last - first && pending->write.kind == LayerWrite::Kind::full) {
      {
        const ScopedUnlock unlocked(lock);
        layer.release_borrowed();
      }
      buffers_.give_back(&layer);
    }
    pending->chunks_left -= last - first;
  } catch (...) {
    // The step may have left chunks in the worker's buffers, which must not reach another layer.
    worker.reset();
    abandon_layers_from(pending->write.layer);
  }
  buffers_.give_back(std::move(worker));
  buffers_.shrink(std::ssize(pending_));
  start_ready_work();
  return true;
}

void EncodePipeline::publish() {
  Lock lock = workers_.lock();
  workers_.changed().wait_until(lock, next_publication_, [&] { return must_publish_now(); });
  PendingLayer* const last = last_encoded();
  const LayerWrite write = last->write;
  try {
    {
      const ScopedUnlock unlocked(lock);
      const ScopedTimer timed(call_, Work::write);
      call_.check();
      checkpoint_.check_owner_cached(call_);
      const std::int64_t frames = sink_.publish(write);
      checkpoint_.store_safe_frames(frames, write.kind == LayerWrite::Kind::last, call_);
      counters_.safe = frames;
    }
    while (&pending_.front() != last) pending_.pop_front();
    pending_.pop_front();
    buffers_.shrink(std::ssize(pending_));
  } catch (...) {
    abandon_layers_from(0);
  }
  next_publication_ = Clock::now() + (layout_.store->remote() ? kRemotePublicationInterval
                                                              : kLocalPublicationInterval);
  publishing_ = false;
  start_ready_work();
}

}  // namespace headrace::streaming
