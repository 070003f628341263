#include "stream/layer_encoder.h"

#include <algorithm>

#include "engine/source/chunk_decoder.h"
#include "engine/target/chunk_batch.h"
#include "format/n5/block.h"
#include "runtime/timing.h"

namespace headrace::streaming {
namespace {

void encode_from_layer_buffer(const FrameLayout& frame_layout, const LayerWrite& layer_write,
                              const Dims& chunk, LayerBuffer& layer_buffer, ChunkBatch& batch,
                              WorkerState& worker_state) {
  const Metadata& metadata = frame_layout.metadata;
  const Box part = frame_layout.cell(chunk, frame_layout.grid().chunks);
  if (frame_layout.frame_at(part.lo) >= layer_write.end && metadata.fill_stated)
    return batch.add_absent();
  TileBuffer& tile_buffer = layer_buffer.gather(part, layer_write.end, worker_state);
  const MutableBytes values = tile_buffer.finish(part, chunk);
  if (metadata.fill_stated && tile_buffer.is_fill(values)) return batch.add_absent();

  Dims within = part.shape();
  within[0] = std::min(within[0], ceil_div(layer_write.end, frame_layout.step_frames) - part.lo[0]);
  // z5py takes an N5 block for a whole one unless it is cut just as the shape that it holds says.
  const bool cuts = header_size(metadata) > 0 && within != frame_layout.grid().chunks &&
                    !layer_write.has_other_shapes;
  batch.encode(values, metadata.codecs.takes_planes(metadata.type.size), cuts ? &within : nullptr);
}

}  // namespace

void encode_chunks(const FrameLayout& frame_layout, const LayerWrite& layer_write,
                   std::int64_t first, std::int64_t last, LayerBuffer& layer_buffer,
                   ObjectSink& sink, WorkerState& worker_state) {
  Call& call = worker_state.workspace.call();
  const Timed timed(call, Work::encode);
  const Grid& grid = frame_layout.grid();
  const Box chunks =
      frame_layout.region.window.cells(frame_layout.layers.box(layer_write.layer), grid.chunks);
  ChunkBatch batch(frame_layout.metadata, worker_state.workspace);
  Dims object;
  ChunkSink* chunk_sink = nullptr;
  const auto settle = [&] {
    const Timed writing(call, Work::write);
    if (chunk_sink != nullptr) sink.settle(object, batch.write());
  };
  for (std::int64_t number = first; number < last; ++number) {
    call.check();
    Dims chunk = unravel(number, chunks.shape());
    for (int axis = 0; axis < grid.rank(); ++axis) chunk[axis] += chunks.lo[axis];
    const Dims position =
        each_axis(grid.rank(), [&](int axis) { return chunk[axis] / grid.slots_along[axis]; });
    if (position != object) {
      settle();
      object = position;
      chunk_sink = &sink.enter(object, layer_write, worker_state.workspace);
    }
    batch.aim(chunk_sink, grid.slot_of(chunk));
    encode_from_layer_buffer(frame_layout, layer_write, chunk, layer_buffer, batch, worker_state);
  }
  settle();
}

}  // namespace headrace::streaming
