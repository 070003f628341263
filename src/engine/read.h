#pragma once

#include <functional>

#include "engine/executor.h"
#include "engine/source/stored_source.h"

namespace headrace {

// The values of a region that a read wants.
struct ReadRequest {
  // False at the end.
  using NextBox = std::function<bool(Box& box)>;

  // Starts a walk over boxes that do not overlap. Without it, all of the region is wanted.
  std::function<NextBox()> boxes = {};
  // What the caller holds for the read, which is charged to it.
  std::uint64_t held = 0;
  StoredSource::ObjectObserver observer = {};

  NextBox walk(const Region& region) const;
};

// The job of reading all of a region.
Job read_job(const Region& region);

// Lets a cache lend a read the objects that earlier reads opened, and keep those that it opens.
struct OpenObjectHooks {
  FunctionRef<void(ObjectCache& objects)> before_read;
  FunctionRef<void(ObjectCache& objects)> after_read;
};

// Plans and runs a read. A remote object that is replaced meanwhile is read again from its start.
// Throws ErrorKind::changed if the array has been.
void read_region(const Region& region, Receiver& receiver, JobGroup& jobs,
                 const ReadRequest& request, const OpenObjectHooks& hooks);

// Runs that job for the stored chunks alone, and drops the values.
void decode_region(StoredSource& source, Executor& executor);

}  // namespace headrace
