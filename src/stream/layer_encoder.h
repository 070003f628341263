// Turns the frames of a layer into stored chunks.
#pragma once

#include "stream/chunk_layer_buffer.h"
#include "stream/object_sink.h"

namespace headrace::streaming {

// Encodes the chunks [first, last) of a layer, numbered in C order, from `buffer` into `sink`.
// Consecutive chunks of one object are written together. After a flush, `buffer` still has its
// frames. Threads may encode different chunks concurrently.
void encode_chunks(const FrameLayout& layout, const LayerWrite& write, std::int64_t first,
                   std::int64_t last, ChunkLayerBuffer& buffer, ObjectSink& sink,
                   WorkerBuffers& worker_buffers);

}  // namespace headrace::streaming
