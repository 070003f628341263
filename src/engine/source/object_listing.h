// Finds out which objects of a region are stored, and whether they have changed.
#pragma once

#include <cstdint>
#include <optional>

#include "base/id_set.h"
#include "engine/array_region.h"
#include "plan/occupancy.h"

namespace headrace {

// What a listing tells about the objects that a region touches.
struct ObjectListing {
  bool listed = false;  // If not, nothing is known.
  Occupancy occupancy;
  std::uint64_t objects = 0;
  std::optional<std::int64_t> first_object;
  // The next five fields are valid only for a listing with `details`.
  std::uint64_t bytes = 0;
  std::uint64_t largest_size = 0;
  std::int64_t largest_object = 0;
  std::uint64_t version = 0;  // Changes when any of the objects does.
  std::uint64_t digest = 0;   // Also changes then. It is the sum of their digest_of().
  bool versioned = true;      // False if nothing shows whether the values have changed.

  // For a copy's source: its ArrayRegion::metadata_version() when the copy started.
  std::uint64_t metadata_version = 0;
  // For a copy's source that has a SourceVersionLog: the id in that log of the array's object
  // number zero.
  std::optional<std::int64_t> first_logged;
};

// Lists the region's objects, with their sizes and versions if `details` is set. If the store is
// not known to list consistently, objects that the listing lacks are still requested later, unless
// there are too many of them.
ObjectListing list_objects(const ArrayRegion& region, bool details, std::uint64_t memory_limit,
                           Call& call);
// The same for a verification, which does not trust any store's listing to be complete.
ObjectListing list_objects_to_verify(const ArrayRegion& region, std::uint64_t memory_limit,
                                     Call& call);
// The most memory that a listing holds, which is a small part of the limit.
std::size_t listing_memory(const ArrayRegion& region, std::uint64_t memory_limit);

// A fingerprint of one version of an object, times the number of the region's values in it. With
// that weight, the sums for the parts of a region add up to the sum for the whole, however the
// parts cut the objects.
std::uint64_t digest_of(const ArrayRegion& region, std::int64_t object, std::string_view version);

// How many of the region's objects in `ordinals` are stored, or nothing if the store cannot tell.
// The region's objects are numbered in C order, starting at `first_ordinal`.
std::optional<std::int64_t> count_stored(const ArrayRegion& region, const IdSet& ordinals,
                                         std::int64_t first_ordinal, Call& call);

// Runs `task`, which makes one small request to the store, for each number below `count`.
void for_each_request(std::size_t count, const Store& store, Call& call,
                      FunctionRef<void(std::size_t)> task);
// The array's number for the object that has this place in C order among the region's objects.
std::int64_t object_at(const ArrayRegion& region, std::int64_t ordinal);

}  // namespace headrace
