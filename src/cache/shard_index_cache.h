// The indexes of the remote shards that were read last, kept from call to call so that a viewer's
// next chunk costs one request, not two. The whole process keeps at most 1 MiB of them.
#pragma once

#include <memory>

#include "engine/array_region.h"
#include "format/locator.h"

namespace headrace {

// Puts the cached shards of `region` into `cache`, if that is safe. It is safe when every wanted
// chunk is in the index, because a request then follows, which fails if the shard was replaced.
void restore_shard_indexes(const ArrayRegion& region, ObjectCache& cache);

// Caches the shards that are in `cache`. That keeps `store` alive, which must be the region's.
void save_shard_indexes(const ArrayRegion& region, const std::shared_ptr<Store>& store,
                        ObjectCache& cache);

}  // namespace headrace
