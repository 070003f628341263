#include "stream/pipeline_buffers.h"

#include <algorithm>

namespace headrace::streaming {

PipelineBuffers::PipelineBuffers(const FrameLayout& layout, const LevelPlan& plan,
                                 SpareMemory& memory, Call& call)
    : layout_(layout), plan_(plan), memory_(memory), call_(call) {}

std::optional<SpareMemory::Lease> PipelineBuffers::try_lease(const MemoryCost& cost) const {
  return memory_.try_lease(static_cast<std::uint64_t>(cost.total()),
                           static_cast<std::uint64_t>(cost.overhead));
}

bool PipelineBuffers::try_add_layer() {
  if (std::ssize(layers_) == plan_.layer_buffers) return false;
  auto lease = layers_.empty() ? std::nullopt : try_lease(plan_.layer_buffer_cost);
  if (!layers_.empty() && !lease) return false;
  layers_.push_back(std::make_unique<ChunkLayerBuffer>(layout_, plan_.direct, plan_.scratch,
                                                       memory_.reservation()));
  if (lease) layer_leases_.push_back(std::move(*lease));
  free_layers_.insert(free_layers_.begin(), layers_.back().get());
  return true;
}

void PipelineBuffers::prepare(Call& open_call) {
  while (layers_.size() < 2 && try_add_layer()) {
    layers_.back()->touch();
    open_call.check();
  }
}

ChunkLayerBuffer* PipelineBuffers::take_layer(std::int64_t layers_in_flight) {
  while (free_layers_.empty() || layers_in_flight >= max_layers_in_flight()) {
    if (!try_add_layer()) return nullptr;
  }
  ChunkLayerBuffer* const layer = free_layers_.back();
  free_layers_.pop_back();
  return layer;
}

std::unique_ptr<WorkerBuffers> PipelineBuffers::take_worker(bool gathers) {
  if (idle_workers_.empty()) {
    auto lease = workers_ == 0 ? std::nullopt : try_lease(plan_.worker_cost);
    if (workers_ > 0 && !lease) return nullptr;
    idle_workers_.push_back(std::make_unique<WorkerBuffers>(memory_.reservation(), call_));
    if (lease) worker_leases_.push_back(std::move(*lease));
    ++workers_;
  }
  std::unique_ptr<WorkerBuffers> worker = std::move(idle_workers_.back());
  idle_workers_.pop_back();
  if (gathers && !worker->gather_lease && plan_.gather_buffers == plan_.workers)
    worker->gather_lease = try_lease(plan_.gather_buffer_cost);
  return worker;
}

void PipelineBuffers::give_back(std::unique_ptr<WorkerBuffers> worker) {
  if (worker) {
    idle_workers_.push_back(std::move(worker));
  } else if (--workers_ > 0) {
    worker_leases_.pop_back();
  }
}

void PipelineBuffers::shrink(std::int64_t layers_in_flight) {
  while (!memory_.shrink_to_fair_share()) {
    // A layer buffer's lease also pays for the shard indexes of layers in flight.
    if (layers_.size() > 1 && !free_layers_.empty() &&
        layers_in_flight <= LevelPlan::max_layers_in_flight(std::ssize(layers_) - 1)) {
      std::erase_if(layers_, [&](const auto& layer) { return layer.get() == free_layers_[0]; });
      free_layers_.erase(free_layers_.begin());
      layer_leases_.pop_back();
    } else if (!idle_workers_.empty() && (workers_ > 1 || idle_workers_[0]->gather_lease)) {
      idle_workers_.pop_back();
      give_back(std::unique_ptr<WorkerBuffers>());
    } else {
      return;
    }
  }
}

}  // namespace headrace::streaming
