#include "stream/layer_encoder.h"

#include "engine/target/encoded_chunk_buffer.h"
#include "format/n5/block.h"
#include "runtime/timing.h"

namespace headrace::streaming {
namespace {

// Adds the chunk at this grid position to `batch`, or marks it absent if it holds only fill.
void encode_chunk(const FrameLayout& layout, const LayerWrite& write, const Dims& chunk,
                  const Box& part, ChunkLayerBuffer& buffer, EncodedChunkBuffer& batch,
                  WorkerBuffers& worker_buffers) {
  const Metadata& metadata = layout.metadata;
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

}  // namespace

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
  std::int64_t written_in_pieces = 0;
  const auto write_batch = [&] {
    const ScopedTimer writing(call, Work::write);
    if (chunk_sink == nullptr) return;
    sink.count_written_chunks(object, batch.write() + std::exchange(written_in_pieces, 0));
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
    const Box part = layout.cell_box(chunk, grid.chunks);
    auto pieces = buffer.pieces_of(part, worker_buffers.workspace);
    if (!pieces) {
      encode_chunk(layout, write, chunk, part, buffer, batch, worker_buffers);
    } else if (layout.metadata.fill_stated && pieces->is_fill()) {
      batch.add_absent();
    } else {
      sink.add_in_pieces(
          object, {grid.slot_of(chunk), layout.metadata.codecs.size()},
          [&] { return pieces->next(); }, worker_buffers.workspace);
      ++written_in_pieces;
    }
  }
  write_batch();
}

}  // namespace headrace::streaming
