// How a stream divides its memory among layer buffers, workers and pending commits.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/call_limits.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// The resources of one array, or of one level of a pyramid.
struct LevelPlan {
  // A layer is in flight from its first frame until it is published. Its layer buffer is free again
  // once it is encoded, so more layers than layer buffers can be in flight.
  static constexpr int kLayersInFlightPerLayerBuffer = 2;
  static constexpr int kExtraLayersInFlight = 2;

  int max_layers_in_flight() const {
    return kLayersInFlightPerLayerBuffer * layer_buffers + kExtraLayersInFlight;
  }

  int layer_buffers = 1;
  int workers = 1;
  int max_pending_commits = 1;  // As in ObjectSinkOptions.
  bool direct = false;          // Write with direct I/O.
  // The folder for the layer buffers, if they do not fit in memory.
  std::optional<std::string> scratch = {};
};

// The resources of all levels, and the memory to reserve for them.
struct StreamPlan {
  std::vector<LevelPlan> levels;
  std::uint64_t limit = 0;     // The limit to give to the budget.
  std::uint64_t memory = 0;    // The most that the stream will hold.
  std::uint64_t overhead = 0;  // The part of `memory` that is not in Buffers or codec contexts.
};

// Plans for one array, or for the levels of an image, the finest first. With `reads_back`, it
// includes memory for reading stored frames. Throws ErrorKind::memory, naming the smallest limit
// that works.
StreamPlan plan_stream(std::span<const FrameLayout* const> layouts, bool reads_back,
                       CallLimits& limits, const Call& open_call);

}  // namespace headrace::streaming
