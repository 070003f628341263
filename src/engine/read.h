#pragma once

#include <functional>

#include "engine/executor.h"
#include "engine/stored_source.h"

namespace headrace {

// The values of a region that a read wants.
struct Portion {
  // False at the end.
  using NextBox = std::function<bool(Box& box)>;

  // Starts a walk over boxes that do not overlap. Without it, all of the region is wanted.
  std::function<NextBox()> boxes = {};
  // What the caller holds for the read, which is charged to it.
  std::uint64_t held = 0;
  StoredSource::Observer observer = {};

  NextBox walk(const Region& region) const;
};

// The job of reading all of a region.
Job read_job(const Region& region);

// Plans and runs a read. A remote object that is replaced meanwhile is read again from its start.
// Throws ErrorKind::changed if the array has been. `store` is the region's.
void read_stored(const Region& region, const std::shared_ptr<Store>& store, Receiver& receiver,
                 Ration& ration, const Portion& portion = {});
// The same, but a small read goes through the cache of recent chunks, and the region may be empty.
void read_values(const Region& region, const std::shared_ptr<Store>& store, Receiver& receiver,
                 Ration& ration, const Portion& portion = {});

// Runs the job of read_stored() on an executor of the caller's.
void read_region(const Region& region, const std::shared_ptr<Store>& store, Receiver& receiver,
                 Executor& executor, const Portion& portion = {});

// Runs that job for the stored chunks alone, and drops the values.
void decode_region(StoredSource& source, Executor& executor);

}  // namespace headrace
