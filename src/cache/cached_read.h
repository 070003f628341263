// Reads that use the process's caches of decoded chunks and of shard indexes.
#pragma once

#include <memory>

#include "engine/read.h"

namespace headrace {

// As read_region(), with the indexes of remote shards cached. `store` is the region's.
void read_stored(const ArrayRegion& region, const std::shared_ptr<Store>& store, Receiver& receiver,
                 JobGroup& jobs, const ReadRequest& request = {});

// As read_stored(), but a small read goes through the ChunkCache, and the region may be empty.
void read_values(const ArrayRegion& region, const std::shared_ptr<Store>& store, Receiver& receiver,
                 JobGroup& jobs, const ReadRequest& request = {});

}  // namespace headrace
