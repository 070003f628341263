#pragma once

#include "engine/source/object_listing.h"

namespace headrace {

// The region as the planner should see it, with the grain that one of its chunks really has, or the
// length of its strings.
ArrayDesc probed_desc(const Region& region, const ObjectListing& found, Call& call);

}  // namespace headrace
