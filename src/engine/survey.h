#pragma once

#include <cstdint>
#include <optional>

#include "base/id_set.h"
#include "engine/region.h"
#include "plan/occupancy.h"

namespace headrace {

// What a listing tells about the objects that a region touches.
struct Survey {
  bool listed = false;  // If not, nothing is known.
  Occupancy occupancy;
  std::uint64_t objects = 0;
  // These two need `details`.
  std::uint64_t bytes = 0;
  std::uint64_t version = 0;  // Changes when any of the objects does.
  std::optional<std::int64_t> first_object;
};

Survey survey(const Region& region, bool details, std::uint64_t memory_limit, Call& call);
// The most that it holds: a small part of the limit.
std::size_t survey_memory(const Region& region, std::uint64_t memory_limit);

// How many of these objects, numbered in C order among the region's from `first_ordinal` on, are
// stored. Empty if the store cannot tell.
std::optional<std::int64_t> count_stored(const Region& region, const IdSet& ordinals,
                                         std::int64_t first_ordinal, Call& call);

// The region as the planner should see it, with the grain that one of its chunks really has, or the
// length of its strings.
Side probed_side(const Region& region, const Survey& found, Call& call);

}  // namespace headrace
