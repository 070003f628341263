// The indexes of the remote shards that were read last, kept from call to call so that a viewer's
// next chunk costs one request, not two. The whole process keeps at most 1 MiB of them.
#pragma once

#include <memory>

#include "engine/region.h"
#include "format/locator.h"

namespace headrace {

// Puts into `cache` those that cannot mislead a read of `region`: every chunk that it wants is in
// the index, so a request follows, and that fails if the shard has been replaced.
void restore_shard_indexes(const Region& region, ObjectCache& cache);

// Keeps the shards in `cache`, and with them `store`, which must be the region's.
void save_shard_indexes(const Region& region, const std::shared_ptr<Store>& store, ObjectCache& cache);

}  // namespace headrace
