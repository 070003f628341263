#pragma once

#include "engine/read.h"

namespace headrace {

// Serves a small read from the ChunkCache, having put there what was missing. False if the read
// must go to the store instead; the receiver has then got nothing.
bool read_through_cache(const Region& region, const std::shared_ptr<Store>& store,
                        Receiver& receiver, Ration& ration, const Portion& portion);

}  // namespace headrace
