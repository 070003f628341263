// A source that cannot be listed has no overall version. So a copy logs the version of each object
// that it reads, and can later ask the server whether those are still the same.
#pragma once

#include <cstdint>

#include "base/id_set.h"
#include "engine/array_region.h"

namespace headrace {

struct SourceVersionLog {
  // The objects that were read, including absent ones. Each array's ids follow the previous
  // array's.
  IdSet seen;
  std::uint64_t digest = 0;  // The sum of their digest_of().
  // False if the server gave a version that does not identify the object's contents.
  bool reliable = true;
};

// The digest of an opened object, or zero if `stored` is null because it is absent.
std::uint64_t digest_of(const ArrayRegion& region, std::int64_t object, const Object* stored);
// The sum of the current digests of the region's objects, at one request each. If `only` is given,
// it sums just the objects with those ids, where the array's ids start at `first`.
std::uint64_t query_digest(const ArrayRegion& region, const IdSet* only, std::int64_t first,
                           Call& call);

}  // namespace headrace
