#pragma once

#include "stream/layer_buffer.h"
#include "stream/object_sink.h"

namespace headrace::streaming {

// Takes the chunks [first, last) of a layer write's layer, in C order, from the layer buffer to the
// sink. After a flush, the layer buffer still has its frames.
void encode_chunks(const FrameLayout& frame_layout, const LayerWrite& layer_write,
                   std::int64_t first, std::int64_t last, LayerBuffer& layer_buffer,
                   ObjectSink& sink, WorkerState& worker_state);

}  // namespace headrace::streaming
