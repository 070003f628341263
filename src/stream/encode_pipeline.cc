#include "stream/encode_pipeline.h"

#include <algorithm>

#include "runtime/timing.h"
#include "stream/layer_encoder.h"

namespace headrace::streaming {
namespace {

constexpr std::size_t kStreamStepSize = 1 * kMiB;
// Each publication rewrites the metadata, which a bucket allows about once a second.
constexpr std::chrono::milliseconds kLocalPublicationInterval(20);
constexpr std::chrono::milliseconds kRemotePublicationInterval(1200);

ThreadPool& pool_for(const FrameLayout& frame_layout, const LevelPlan& level_plan) {
  // Workers that mostly wait for the store must not hold up the process's other calls.
  return level_plan.direct || frame_layout.store->remote() ? job_pool() : cpu_pool();
}

}  // namespace

EncodePipeline::EncodePipeline(const FrameLayout& frame_layout, const LevelPlan& level_plan,
                               ObjectSink& sink, Checkpoint& checkpoint, FrameCounters& counters,
                               MemoryReservation& reservation, Call& call, Call& opening)
    : frame_layout_(frame_layout),
      level_plan_(level_plan),
      sink_(sink),
      checkpoint_(checkpoint),
      counters_(counters),
      reservation_(reservation),
      call_(call),
      step_(static_cast<std::int64_t>(
          ceil_div(kStreamStepSize, frame_layout.metadata.codecs.size()))),
      flushed_(counters.taken),
      worker_states_(static_cast<std::size_t>(level_plan.workers)),
      // After an error, earlier layers and the other levels of a pyramid are still saved.
      workers_({.pool = pool_for(frame_layout, level_plan),
                .max_workers = level_plan.workers,
                .error_stops_call = false},
               call, [this](Lock& lock, int worker) { return encode_step(lock, worker); }) {
  // Fresh pages are slow, and the camera does not wait. Further layer buffers are only for a
  // backlog.
  while (std::ssize(layer_buffers_) < std::min(level_plan.layer_buffers, 2)) {
    layer_buffers_.push_back(std::make_unique<LayerBuffer>(frame_layout, level_plan.direct,
                                                           level_plan.scratch, reservation));
    layer_buffers_.back()->touch();
    free_.push_back(layer_buffers_.back().get());
    opening.check();
  }
  if (flushed_ == frame_layout.layers.first_frame(frame_layout.layers.holding(flushed_))) return;
  take_layer_buffer();
  Workspace workspace(reservation, opening);
  filling_->load(flushed_, workspace);
}

EncodePipeline::~EncodePipeline() {
  Lock lock = workers_.lock();
  if (!workers_.idle()) call_.stop();
  workers_.halt_and_wait(lock);
}

bool EncodePipeline::wait(Lock& lock, Waiter& waiter, FunctionRef<bool()> done) {
  const auto done_or_failed = [&] { return workers_.error() ? workers_.idle() : done(); };
  const bool in_time = waiter.wait(lock, workers_.changed(), done_or_failed);
  if (in_time && workers_.error()) std::rethrow_exception(workers_.error());
  return in_time;
}

void EncodePipeline::take_layer_buffer() {
  Lock lock = workers_.lock();
  if (free_.empty()) {
    layer_buffers_.push_back(std::make_unique<LayerBuffer>(frame_layout_, level_plan_.direct,
                                                           level_plan_.scratch, reservation_));
    free_.push_back(layer_buffers_.back().get());
  }
  filling_ = free_.back();
  free_.pop_back();
  lock.unlock();
  filling_->begin(frame_layout_.layers.holding(counters_.taken));
}

std::int64_t EncodePipeline::room(Waiter& waiter) {
  const auto has_room = [&] {
    // A flush that was interrupted goes on, and has the layer buffer meanwhile.
    if (!pending_.empty() && pending_.back().layer_write.kind != LayerWrite::Kind::full)
      return false;
    if (filling_ != nullptr) return true;
    return std::ssize(pending_) < level_plan_.layers_under_way() &&
           (!free_.empty() || std::ssize(layer_buffers_) < level_plan_.layer_buffers);
  };
  Lock lock = workers_.lock();
  if (!wait(lock, waiter, has_room)) return 0;
  lock.unlock();
  if (filling_ == nullptr) take_layer_buffer();
  const std::int64_t taken = counters_.taken;
  return frame_layout_.layers.first_frame(frame_layout_.layers.holding(taken) + 1) - taken;
}

void EncodePipeline::put(const Values& frames, std::int64_t count) {
  const std::int64_t first = counters_.taken;
  const int leading = frame_layout_.leading;
  Values values = frames;
  values.strides = each_axis(frame_layout_.grid().rank(), [&](int axis) {
    return axis < leading ? frame_layout_.frame_strides[axis] * frames.strides[0]
                          : frames.strides[axis - leading + 1];
  });
  frame_layout_.for_each_box(first, first + count, [&](const Box& box) {
    values.offset = frames.offset + (frame_layout_.frame_at(box.lo) - first) * frames.strides[0];
    filling_->put(box, values);
  });
  counters_.taken = first + count;
  const std::int64_t layer = frame_layout_.layers.holding(first);
  if (first + count < frame_layout_.layers.first_frame(layer + 1)) return;
  const Lock lock = workers_.lock();
  send({.kind = LayerWrite::Kind::full, .layer = layer, .end = first + count});
  filling_ = nullptr;
}

void EncodePipeline::start_flush(LayerWrite::Kind kind, bool again, Waiter& waiter) {
  Lock lock = workers_.lock();
  wait(lock, waiter, [&] {
    return pending_.empty() || pending_.back().layer_write.kind == LayerWrite::Kind::full;
  });
  const std::int64_t end = counters_.taken;
  const bool news = flushed_ != end || again;
  if (!news && kind == LayerWrite::Kind::flush) return;
  checkpoint_.doubt_owner();
  const std::int64_t layer = frame_layout_.layers.holding(end);
  const bool begun = end > frame_layout_.layers.first_frame(layer);
  send({kind, layer, end, begun && (news || sink_.sets_aside())});
  flushed_ = end;
}

void EncodePipeline::await(Waiter& waiter) {
  Lock lock = workers_.lock();
  wait(lock, waiter, [&] { return pending_.empty() && workers_.idle(); });
}

void EncodePipeline::send(LayerWrite layer_write) {
  layer_write.has_other_shapes = layer_write.kind == LayerWrite::Kind::flush ||
                                 flushed_ > frame_layout_.layers.first_frame(layer_write.layer);
  const std::int64_t chunks = layer_write.has_chunks ? frame_layout_.layers.blocks() : 0;
  pending_.push_back(
      {.layer_write = layer_write, .layer_buffer = filling_, .chunks = chunks, .left = chunks});
  start_ready_work();
}

EncodePipeline::PendingLayer* EncodePipeline::next_layer_to_encode() {
  for (PendingLayer& load : pending_) {
    const bool may_start =
        load.layer_write.kind == LayerWrite::Kind::full || &load == &pending_.front();
    if (load.next < load.chunks && may_start && load.layer_write.layer < first_lost_) return &load;
  }
  return nullptr;
}

EncodePipeline::PendingLayer* EncodePipeline::last_encoded() {
  PendingLayer* last = nullptr;
  for (PendingLayer& load : pending_) {
    if (load.left > 0) break;
    last = &load;
  }
  return last;
}

bool EncodePipeline::hurried() const {
  return workers_.halted() || workers_.error() ||
         2 * std::ssize(pending_) >= level_plan_.layers_under_way() ||
         pending_.back().layer_write.kind != LayerWrite::Kind::full;
}

void EncodePipeline::start_ready_work() {
  if (next_layer_to_encode() != nullptr) workers_.wake_worker();
  if (const PendingLayer* load = last_encoded(); load != nullptr) {
    counters_.written = load->layer_write.end;
    if (!publishing_ && load->layer_write.layer < first_lost_) {
      publishing_ = true;
      workers_.start_task(job_pool(), [this] { publish(); });
    }
  }
  workers_.changed().notify_all();
}

// For a catch block.
void EncodePipeline::lose_layers_from(std::int64_t layer) {
  workers_.record_error();
  first_lost_ = std::min(first_lost_, layer);
}

bool EncodePipeline::encode_step(Lock& lock, int worker) {
  PendingLayer* const load = next_layer_to_encode();
  if (load == nullptr) return false;
  const std::int64_t first = load->next;
  const std::int64_t last = std::min(first + step_, load->chunks);
  load->next = last;
  if (next_layer_to_encode() != nullptr) workers_.wake_worker();
  try {
    std::unique_ptr<WorkerState>& worker_state = worker_states_[worker];
    if (!worker_state) worker_state = std::make_unique<WorkerState>(reservation_, call_);
    {
      const ScopedUnlock unlocked(lock);
      checkpoint_.confirm_owner(call_);
      encode_chunks(frame_layout_, load->layer_write, first, last, *load->layer_buffer, sink_,
                    *worker_state);
    }
    load->left -= last - first;
    if (load->left == 0 && load->layer_write.kind == LayerWrite::Kind::full)
      free_.push_back(load->layer_buffer);
  } catch (...) {
    // The step may have left chunks in the worker's buffers, which must not reach another layer.
    worker_states_[worker].reset();
    lose_layers_from(load->layer_write.layer);
  }
  start_ready_work();
  return true;
}

void EncodePipeline::publish() {
  Lock lock = workers_.lock();
  workers_.changed().wait_until(lock, next_publication_, [&] { return hurried(); });
  PendingLayer* const last = last_encoded();
  const LayerWrite layer_write = last->layer_write;
  try {
    {
      const ScopedUnlock unlocked(lock);
      const Timed timed(call_, Work::write);
      call_.check();
      checkpoint_.confirm_owner(call_);
      const std::int64_t frames = sink_.publish(layer_write);
      checkpoint_.claim_frames(frames, layer_write.kind == LayerWrite::Kind::last, call_);
      counters_.safe = frames;
    }
    while (&pending_.front() != last) pending_.pop_front();
    pending_.pop_front();
  } catch (...) {
    lose_layers_from(0);
  }
  next_publication_ = Clock::now() + (frame_layout_.store->remote() ? kRemotePublicationInterval
                                                                    : kLocalPublicationInterval);
  publishing_ = false;
  start_ready_work();
}

}  // namespace headrace::streaming
