// How a stream divides its memory among layer buffers, workers and pending commits.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plan/memory_allocator.h"
#include "runtime/call_limits.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// The resources of one array, or of one level of a pyramid. One layer buffer and one worker are
// certain. The others need spare memory.
struct LevelPlan {
  // A layer is in flight from its first frame until it is published. Its layer buffer is free again
  // once it is encoded, so more layers than layer buffers can be in flight.
  static constexpr int kLayersInFlightPerLayerBuffer = 2;
  static constexpr int kExtraLayersInFlight = 2;

  static std::int64_t max_layers_in_flight(std::int64_t layer_buffers) {
    return kLayersInFlightPerLayerBuffer * layer_buffers + kExtraLayersInFlight;
  }

  int layer_buffers = 1;
  int workers = 1;
  int gather_buffers = 0;       // As in WorkerBuffers.
  int max_pending_commits = 1;  // As in ObjectSinkOptions.
  bool direct = false;          // Write with direct I/O.
  // The folder for the layer buffers, if they do not fit in memory.
  std::optional<std::string> scratch = {};
  MemoryCost layer_buffer_cost = {};
  MemoryCost worker_cost = {};
  MemoryCost gather_buffer_cost = {};
};

// The resources of all levels, and the memory to reserve for them.
struct StreamPlan {
  std::vector<LevelPlan> levels;
  std::uint64_t limit = 0;     // The limit to give to the budget.
  std::uint64_t memory = 0;    // What the stream cannot do without.
  std::uint64_t overhead = 0;  // The part of `memory` that is not in Buffers or codec contexts.
  std::uint64_t spare = 0;     // What the levels' further buffers and workers take.
};

// Plans for one array, or for the levels of an image, the finest first. `pyramid_memory` is that of
// the PyramidWriter. With `reads_back`, it includes memory for reading stored frames. Throws
// ErrorKind::memory, naming the smallest limit that works.
StreamPlan plan_stream(std::span<const FrameLayout* const> layouts, double pyramid_memory,
                       bool reads_back, CallLimits& limits, const Call& open_call);

}  // namespace headrace::streaming
