// Reads a region of a stored array into a Receiver.
#pragma once

#include <functional>

#include "engine/executor.h"
#include "engine/source/stored_source.h"

namespace headrace {

// The values of a region that a read wants.
struct ReadRequest {
  // Gives the next box, or returns false at the end.
  using NextBox = std::function<bool(Box& box)>;

  // Starts a walk over boxes that do not overlap. Without it, all of the region is wanted.
  std::function<NextBox()> boxes = {};
  // Memory that the caller holds for the read, which counts against the limit.
  std::uint64_t held = 0;
  StoredSource::ObjectObserver observer = {};

  // Starts a walk over the wanted boxes.
  NextBox walk(const ArrayRegion& region) const;
};

// The job of reading all of a region.
Job read_job(const ArrayRegion& region);

// Lets a cache lend a read the objects that earlier reads opened, and keep those that it opens.
struct ObjectCacheHooks {
  FunctionRef<void(ObjectCache& objects)> before_read;
  FunctionRef<void(ObjectCache& objects)> after_read;
};

// Plans and runs a read. Throws ErrorKind::changed if the whole array has been replaced.
//
// Other writers may replace objects meanwhile. A request to a remote object fails if that was
// replaced after it was opened, and some values of the old version may have been delivered by then.
// The read notes that object and goes on. Afterwards it reads all of the object's part again, until
// an attempt meets no replacement. If the read found absent objects and the metadata has been
// stored anew, an overwrite may have been in progress, so all of the region is read once more. The
// receiver may therefore get values more than once.
void read_region(const ArrayRegion& region, Receiver& receiver, JobGroup& jobs,
                 const ReadRequest& request, const ObjectCacheHooks& hooks);

// As read_region(), for a view. An object that is replaced meanwhile is an error.
void read_view(const ArrayRegion& view, Receiver& receiver, JobGroup& jobs,
               const ReadRequest& request);

// Runs a read_job() that decodes the stored chunks and discards the values, to check for damage.
void decode_region(ChunkedSource& source, Executor& executor);

}  // namespace headrace
