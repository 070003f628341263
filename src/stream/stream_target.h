// Opens the existing arrays that a stream appends to, or designs and creates new ones.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/journal/claimed_destination.h"
#include "headrace/stream.h"
#include "kernel/halve.h"
#include "stream/level_writer.h"

namespace headrace::streaming {

// The arrays that a stream writes to.
struct StreamTarget {
  std::vector<LevelStartState> starts;  // One array, or an image's levels from the finest on.
  std::vector<Halving> halvings;        // From each level to the next.

  // Only for a new target: the metadata to store for each array, and the attributes of an image's
  // group.
  std::vector<Metadata> levels;
  std::optional<std::string> group_attributes;
};

// Returns nothing if there is no array or group. Throws if the frames of `spec` do not match it.
// Its only writes complete the work of a killed stream or resize.
std::optional<StreamTarget> open_existing_target(const Location& location, const StreamSpec& spec,
                                                 Call& call);
// Writes nothing. If `spec` gives no chunk shape, it chooses one whose layers suit `memory`.
StreamTarget design_new_target(const Location& location, const StreamSpec& spec,
                               std::uint64_t memory, Call& call);
// Creates the empty arrays that design_new_target() described. Until the returned
// ClaimedDestination is completed, its journal lets another stream start over. `root` is the
// location's store.
std::unique_ptr<ClaimedDestination> create_target(const Location& location, Store& root,
                                                  const StreamTarget& target, bool overwrite,
                                                  bool sync, Call& call);

}  // namespace headrace::streaming
