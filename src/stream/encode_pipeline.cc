#include "stream/encode_pipeline.h"

#include <algorithm>

#include "engine/source/chunk_decoder.h"
#include "engine/target/encoded_chunk_buffer.h"
#include "format/n5/block.h"
#include "runtime/timing.h"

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

// Adds the chunk at this grid position to `batch`, or marks it absent if it holds only fill.
void encode_chunk(const FrameLayout& layout, const LayerWrite& write, const Dims& chunk,
                  ChunkLayerBuffer& buffer, EncodedChunkBuffer& batch,
                  WorkerBuffers& worker_buffers) {
  const Metadata& metadata = layout.metadata;
  const Box part = layout.cell_box(chunk, layout.grid().chunks);
  if (layout.frame_at(part.lo) >= write.end && metadata.fill_stated) return batch.add_absent();
  TileBuffer& tile_buffer = buffer.gather(part, write.end, worker_buffers);
  const MutableBytes values = tile_buffer.finish(part, chunk);
  if (metadata.fill_stated && tile_buffer.is_fill(values)) return batch.add_absent();

  Dims filled_shape = part.shape();
  filled_shape[0] =
      std::min(filled_shape[0], ceil_div(write.end, layout.frames_per_step) - part.lo[0]);
  // z5py assumes that an N5 block has the full size, unless it is truncated exactly as the array's
  // shape implies. So a block is truncated only if all readers agree on that shape.
  const bool truncates =
      header_size(metadata) > 0 && filled_shape != layout.grid().chunks && !write.shape_may_differ;
  batch.encode(values, metadata.codecs.takes_planes(metadata.type.size),
               truncates ? &filled_shape : nullptr);
}

// Encodes the chunks [first, last) of a layer, numbered in C order, from `buffer` into `sink`.
// Consecutive chunks of one object are written together. After a flush, `buffer` still has its
// frames.
void encode_chunks(const FrameLayout& layout, const LayerWrite& write, std::int64_t first,
                   std::int64_t last, ChunkLayerBuffer& buffer, ObjectSink& sink,
                   WorkerBuffers& worker_buffers) {
  Call& call = worker_buffers.workspace.call();
  const ScopedTimer timed(call, Work::encode);
  const Grid& grid = layout.grid();
  const Box chunks = layout.region.window.cells(layout.layers.box(write.layer), grid.chunks);
  EncodedChunkBuffer batch(layout.metadata, worker_buffers.workspace);
  Dims object;
  ChunkSink* chunk_sink = nullptr;
  const auto write_batch = [&] {
    const ScopedTimer writing(call, Work::write);
    if (chunk_sink != nullptr) sink.count_written_chunks(object, batch.write());
  };
  for (std::int64_t number = first; number < last; ++number) {
    call.check();
    Dims chunk = unravel(number, chunks.shape());
    for (int axis = 0; axis < grid.rank(); ++axis) chunk[axis] += chunks.lo[axis];
    const Dims position =
        each_axis(grid.rank(), [&](int axis) { return chunk[axis] / grid.slots_along[axis]; });
    if (position != object) {
      write_batch();
      object = position;
      chunk_sink = &sink.chunk_sink_for(object, write, worker_buffers.workspace);
    }
    batch.set_position(chunk_sink, grid.slot_of(chunk));
    encode_chunk(layout, write, chunk, buffer, batch, worker_buffers);
  }
  write_batch();
}

}  // namespace

EncodePipeline::EncodePipeline(const FrameLayout& layout, const LevelPlan& plan, ObjectSink& sink,
                               Checkpoint& checkpoint, FrameCounters& counters,
                               MemoryReservation& reservation, Call& call, Call& open_call)
    : layout_(layout),
      plan_(plan),
      sink_(sink),
      checkpoint_(checkpoint),
      counters_(counters),
      reservation_(reservation),
      call_(call),
      chunks_per_step_(
          static_cast<std::int64_t>(ceil_div(kEncodeStepSize, layout.metadata.codecs.size()))),
      flushed_frames_(counters.taken),
      worker_buffers_(static_cast<std::size_t>(plan.workers)),
      // After an error, earlier layers and the other levels of a pyramid are still saved.
      workers_(
          {.pool = pool_for(layout, plan), .max_workers = plan.workers, .error_stops_call = false},
          call, [this](Lock& lock, int worker) { return encode_step(lock, worker); }) {
  // Page faults are slow, and a camera does not wait, so the two buffers that are in regular use
  // are touched now. Further ones are allocated only when a backlog builds up.
  while (std::ssize(buffers_) < std::min(plan.layer_buffers, 2)) {
    buffers_.push_back(
        std::make_unique<ChunkLayerBuffer>(layout, plan.direct, plan.scratch, reservation));
    buffers_.back()->touch();
    free_buffers_.push_back(buffers_.back().get());
    open_call.check();
  }
  if (flushed_frames_ == layout.layers.first_frame(layout.layers.slab_of(flushed_frames_))) return;
  take_layer_buffer();
  Workspace workspace(reservation, open_call);
  filling_->load_stored_frames(flushed_frames_, workspace);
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

void EncodePipeline::take_layer_buffer() {
  Lock lock = workers_.lock();
  if (free_buffers_.empty()) {
    buffers_.push_back(
        std::make_unique<ChunkLayerBuffer>(layout_, plan_.direct, plan_.scratch, reservation_));
    free_buffers_.push_back(buffers_.back().get());
  }
  filling_ = free_buffers_.back();
  free_buffers_.pop_back();
  lock.unlock();
  filling_->begin(layout_.layers.slab_of(counters_.taken));
}

std::int64_t EncodePipeline::wait_for_capacity(DeadlineWaiter& waiter) {
  const auto has_capacity = [&] {
    // A flush whose caller was interrupted is still running, and still uses the buffer.
    if (!pending_.empty() && pending_.back().write.kind != LayerWrite::Kind::full) return false;
    if (filling_ != nullptr) return true;
    return std::ssize(pending_) < plan_.max_layers_in_flight() &&
           (!free_buffers_.empty() || std::ssize(buffers_) < plan_.layer_buffers);
  };
  Lock lock = workers_.lock();
  if (!wait_or_rethrow(lock, waiter, has_capacity)) return 0;
  lock.unlock();
  if (filling_ == nullptr) take_layer_buffer();
  const std::int64_t taken = counters_.taken;
  return layout_.layers.first_frame(layout_.layers.slab_of(taken) + 1) - taken;
}

void EncodePipeline::put(const Values& frames, std::int64_t count) {
  const std::int64_t first = counters_.taken;
  const int leading_axes = layout_.leading_axes;
  Values values = frames;
  values.strides = each_axis(layout_.grid().rank(), [&](int axis) {
    return axis < leading_axes ? layout_.frame_strides[axis] * frames.strides[0]
                               : frames.strides[axis - leading_axes + 1];
  });
  layout_.for_each_box(first, first + count, [&](const Box& box) {
    values.offset = frames.offset + (layout_.frame_at(box.lo) - first) * frames.strides[0];
    filling_->put(box, values);
  });
  counters_.taken = first + count;
  const std::int64_t layer = layout_.layers.slab_of(first);
  if (first + count < layout_.layers.first_frame(layer + 1)) return;
  const Lock lock = workers_.lock();
  enqueue({.kind = LayerWrite::Kind::full, .layer = layer, .end = first + count});
  filling_ = nullptr;
}

void EncodePipeline::start_flush(LayerWrite::Kind kind, bool force, DeadlineWaiter& waiter) {
  Lock lock = workers_.lock();
  wait_or_rethrow(lock, waiter, [&] {
    return pending_.empty() || pending_.back().write.kind == LayerWrite::Kind::full;
  });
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
  return workers_.halted() || workers_.error() ||
         2 * std::ssize(pending_) >= plan_.max_layers_in_flight() ||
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

bool EncodePipeline::encode_step(Lock& lock, int worker) {
  PendingLayer* const pending = next_layer_to_encode();
  if (pending == nullptr) return false;
  const std::int64_t first = pending->next_chunk;
  const std::int64_t last = std::min(first + chunks_per_step_, pending->chunks);
  pending->next_chunk = last;
  if (next_layer_to_encode() != nullptr) workers_.wake_worker();
  try {
    std::unique_ptr<WorkerBuffers>& buffers = worker_buffers_[worker];
    if (!buffers) buffers = std::make_unique<WorkerBuffers>(reservation_, call_);
    {
      const ScopedUnlock unlocked(lock);
      checkpoint_.check_owner_cached(call_);
      encode_chunks(layout_, pending->write, first, last, *pending->buffer, sink_, *buffers);
    }
    pending->chunks_left -= last - first;
    if (pending->chunks_left == 0 && pending->write.kind == LayerWrite::Kind::full)
      free_buffers_.push_back(pending->buffer);
  } catch (...) {
    // The step may have left chunks in the worker's buffers, which must not reach another layer.
    worker_buffers_[worker].reset();
    abandon_layers_from(pending->write.layer);
  }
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
  } catch (...) {
    abandon_layers_from(0);
  }
  next_publication_ = Clock::now() + (layout_.store->remote() ? kRemotePublicationInterval
                                                              : kLocalPublicationInterval);
  publishing_ = false;
  start_ready_work();
}

}  // namespace headrace::streaming
