#pragma once

#include <cstdint>
#include <optional>

#include "base/id_set.h"
#include "engine/region.h"
#include "plan/occupancy.h"

namespace headrace {

// What a listing tells about the objects that a region touches.
struct ObjectListing {
  bool listed = false;  // If not, nothing is known.
  Occupancy occupancy;
  std::uint64_t objects = 0;
  std::optional<std::int64_t> first_object;
  // These need `details`.
  std::uint64_t bytes = 0;
  std::uint64_t largest_size = 0;
  std::int64_t largest_object = 0;
  std::uint64_t version = 0;  // Changes when any of the objects does.
  std::uint64_t digest = 0;   // Likewise. It is the sum of their digest_of().

  // For a copy's source: its Region::metadata_version() at the start, and if it has a SourceLog,
  // where the array's numbers start in that.
  std::uint64_t metadata_version = 0;
  std::optional<std::int64_t> first_logged;
};

// Where a store is not known to list consistently, what it leaves out is looked for all the same.
ObjectListing list_objects(const Region& region, bool details, std::uint64_t memory_limit,
                           Call& call);
// The same for a verification, which trusts no listing.
ObjectListing list_objects_to_verify(const Region& region, std::uint64_t memory_limit, Call& call);
// The most that it holds: a small part of the limit.
std::size_t listing_memory(const Region& region, std::uint64_t memory_limit);

// A fingerprint of one version of an object, times the number of the region's values in it. So the
// sums for regions that make up a larger one add up to that one's, however they cut the objects.
std::uint64_t digest_of(const Region& region, std::int64_t object, std::string_view version);

// How many of these objects, numbered in C order among the region's from `first_ordinal` on, are
// stored. Empty if the store cannot tell.
std::optional<std::int64_t> count_stored(const Region& region, const IdSet& ordinals,
                                         std::int64_t first_ordinal, Call& call);

// Runs `task`, which makes one small request to the store, for each number below `count`.
void for_each_request(std::size_t count, const Store& store, Call& call,
                      FunctionRef<void(std::size_t)> task);
// The number of the object that is `ordinal`th in C order among those that the region spans.
std::int64_t object_at(const Region& region, std::int64_t ordinal);

}  // namespace headrace
