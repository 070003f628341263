// A source that cannot be listed has no version. So a copy notes the version of each object that it
// reads, and can later ask the server whether those are still the same.
#pragma once

#include <cstdint>

#include "base/id_set.h"
#include "engine/region.h"

namespace headrace {

struct SourceLog {
  // The objects, absent ones too. Each array's numbers follow those of the one before.
  IdSet seen;
  std::uint64_t digest = 0;  // The sum of their digest_of().
  // False if the server gave a version that other bytes could have too.
  bool reliable = true;
};

std::uint64_t digest_of(const Region& region, std::int64_t object, const Object* stored);
// The sum for the region's objects as they are now, at one request each. With `only`, just for
// those, where the array's numbers start at `first`.
std::uint64_t ask_for_digest(const Region& region, const IdSet* only, std::int64_t first,
                             Call& call);

}  // namespace headrace
