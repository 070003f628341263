// The arrays that a stream writes to. existing_target.h opens them, and new_target.h creates them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/journal/claimed_destination.h"
#include "kernel/halve.h"
#include "stream/level_writer.h"

namespace headrace::streaming {

struct StreamTarget {
  // Where the arrays of a level lie. `level` is its path within an image.
  LevelArrays arrays_at(const std::string& level, std::size_t levels) const;
  // Sets `halvings` from those of the stored axes. Throws if the PyramidWriter cannot apply them.
  void set_halvings(std::vector<Halving> stored);
  // Writes `acquisition` unless the location already states or implies it.
  void store_acquisition(bool sync, Call& call) const;

  std::shared_ptr<Store> root;
  bool is_image = false;
  Acquisition acquisition = {};
  // What the location states now, or else what the axes of its arrays imply.
  Acquisition stored_acquisition = {};
  std::vector<LevelStartState> starts = {};  // One array, or the levels from the finest on.
  std::vector<Halving> halvings = {};        // From each level to the next, on the layouts' axes.
};

// Throws ErrorKind::invalid_argument unless a stream can write this type in this format.
void require_streamable(const Store& store, const DataType& type, Format format);
// All streams share one job identity, so any stream may replace one that died while starting. That
// one had no frames to lose.
WriteIntent starting_intent(bool overwrite);

}  // namespace headrace::streaming
