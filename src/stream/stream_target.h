// The place that a stream writes to: what is there, and what is to be made.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/journal/destination.h"
#include "headrace/stream.h"
#include "kernel/halve.h"
#include "stream/level_writer.h"

namespace headrace::streaming {

struct StreamTarget {
  std::vector<LevelStartState> starts;  // One array, or an image's levels from the finest on.
  std::vector<Halving> halvings;

  // For what is new: each array as it is to be stored, and the attributes of an image's group.
  std::vector<Metadata> levels;
  std::optional<std::string> group_attributes;
};

// Empty if nothing is there. Throws unless the frames of `spec` suit it. It only finishes what
// a killed stream or resize has left.
std::optional<StreamTarget> open_existing_target(const Location& location, const StreamSpec& spec,
                                                 Call& call);
// Chunks that `spec` leaves open get a depth that suits `memory`. It changes nothing.
StreamTarget design_new_target(const Location& location, const StreamSpec& spec,
                               std::uint64_t memory, Call& call);
// Makes what design_new_target() gave, with no frames. Until the result is completed, a journal
// lets the next stream start again. `root` is the location's store.
std::unique_ptr<Destination> create_target(const Location& location, Store& root,
                                           const StreamTarget& target, bool overwrite, bool sync,
                                           Call& call);

}  // namespace headrace::streaming
