// The place that a stream writes to: what is there, and what is to be made.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "headrace/stream.h"
#include "kernel/halve.h"
#include "ops/stream/track.h"

namespace headrace {

struct Venue {
  std::vector<TrackStart> starts;  // One array, or an image's levels from the finest on.
  std::vector<Halving> halvings;

  // For what is new: how the array is made, or else the image's group and its levels.
  std::optional<ArraySpec> array;
  std::optional<GroupSpec> group;
  std::vector<Metadata> levels;
};

// Empty if nothing is there. Throws unless the frames of `spec` suit it. It changes nothing.
std::optional<Venue> find_venue(const Location& location, const StreamSpec& spec, Call& call);
// Chunks that `spec` leaves open get a depth that suits `memory`. It changes nothing.
Venue design_venue(const Location& location, const StreamSpec& spec, std::uint64_t memory,
                   Call& call);
// Makes what design_venue() gave, with no frames.
void make_venue(const Location& location, const Venue& venue, bool sync, Call& call);

}  // namespace headrace
