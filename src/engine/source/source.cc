#include "engine/source/source.h"

namespace headrace {

ArrayDesc MemorySource::desc(const Dims& count, std::size_t value_size) {
  const int rank = count.rank();
  Grid grid;
  grid.shape = grid.chunks = grid.shards = count;
  grid.strides = c_strides(count);
  grid.slots_along = grid.slot_strides = grid.objects_along = grid.object_strides = Dims(rank, 1);
  // The grain steers the planner away from short rows, which waste the CPU's prefetching.
  const std::size_t grain = std::min<std::size_t>(count.product() * value_size, kKiB);
  return {.grid = grid,
          .window = Window::at(Dims(rank, 0)),
          .codec = {.can_decode_part = true, .grain = grain, .decode_cost = 0.05}};
}

Walk MemorySource::steps(const Box& tile) const {
  return {tile, Window::at(Dims(tile.rank(), 0)), read_plan_.steps};
}

void MemorySource::read(const Box& step, PrefetchBuffer* /*fetched*/, Receiver& receiver,
                        Workspace& /*workspace*/) {
  Values values = values_;
  values.offset += dot(step.lo, values.strides);
  receiver.put(step, values);
}

}  // namespace headrace
