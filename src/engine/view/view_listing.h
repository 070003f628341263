#pragma once

#include "engine/source/object_listing.h"

namespace headrace {

// As list_objects(), for a region of a view. The counts are sums over its stored arrays, and the
// occupancy is in the view's own grid. An array that cannot be listed is asked for the version of
// each object, so the result is always `listed`.
ObjectListing list_view(const ArrayRegion& view, bool details, std::uint64_t memory_limit,
                        Call& call);

}  // namespace headrace
