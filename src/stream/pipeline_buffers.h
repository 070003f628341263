#pragma once

#include <memory>
#include <vector>

#include "stream/chunk_layer_buffer.h"
#include "stream/stream_plan.h"

namespace headrace::streaming {

// The layer buffers and the workers' buffers of one level. One of each is certain. Further ones, up
// to the plan's counts, are made when they are needed and the stream has spare memory for them. Not
// thread-safe.
class PipelineBuffers {
 public:
  // The arguments must outlive this object.
  PipelineBuffers(const FrameLayout& layout, const LevelPlan& plan, SpareMemory& memory,
                  Call& call);

  // Makes the two layer buffers that are in regular use, and their pages resident. Page faults are
  // slow, and a camera does not wait.
  void prepare(Call& open_call);
  // How many layers may be in flight with the buffers that there are.
  std::int64_t max_layers_in_flight() const {
    return LevelPlan::max_layers_in_flight(std::ssize(layers_));
  }
  // Returns null if the caller must wait for a layer to be encoded or published.
  ChunkLayerBuffer* take_layer(std::int64_t layers_in_flight);
  void give_back(ChunkLayerBuffer* layer) { free_layers_.push_back(layer); }

  // Returns null only while another worker has buffers. With `gathers`, it tries to add a gather
  // buffer.
  std::unique_ptr<WorkerBuffers> take_worker(bool gathers);
  // Null stands for buffers that have been destroyed.
  void give_back(std::unique_ptr<WorkerBuffers> worker);

  // Frees idle buffers while the stream has more than its fair share of memory.
  void shrink(std::int64_t layers_in_flight);

 private:
  std::optional<SpareMemory::Lease> try_lease(const MemoryCost& cost) const;
  bool try_add_layer();

  const FrameLayout& layout_;
  const LevelPlan& plan_;
  SpareMemory& memory_;
  Call& call_;

  // A lease for each buffer but one. They are declared first, so that they end last.
  std::vector<SpareMemory::Lease> layer_leases_;
  std::vector<SpareMemory::Lease> worker_leases_;
  std::vector<std::unique_ptr<ChunkLayerBuffer>> layers_;
  std::vector<ChunkLayerBuffer*> free_layers_;  // The most recently used last.
  std::vector<std::unique_ptr<WorkerBuffers>> idle_workers_;
  int workers_ = 0;  // Idle or not.
};

}  // namespace headrace::streaming
