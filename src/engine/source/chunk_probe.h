#pragma once

#include "engine/source/object_listing.h"

namespace headrace {

// As ArrayRegion::desc(), refined by reading a stored chunk. That tells what the metadata does not:
// the real size of the codec's blocks (the grain), or the length of the strings.
ArrayDesc probe_array_desc(const ArrayRegion& region, const ObjectListing& found, Call& call);

}  // namespace headrace
