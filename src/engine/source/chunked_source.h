// What pass-through and the spill need of a source, since they work on its chunks.
#pragma once

#include <functional>

#include "engine/array_region.h"
#include "engine/source/source.h"
#include "headrace/error.h"

namespace headrace {

class LeafWalk;
class StoredSource;

// A step of a job, as the stored array that holds it sees it.
struct StoredStep {
  // Converts a box from the array's job coordinates to those of the job.
  Box to_job(const Box& own) const;
  // Calls `read` with a receiver that passes the array's values on to the job's `receiver`.
  void deliver(Receiver& receiver, FunctionRef<void(Receiver&)> read) const;
  // Differs among the stored arrays of one job.
  std::int64_t ordinal() const;

  const ArrayRegion& region;
  Box box;
  const LeafWalk* leaf = nullptr;  // Null unless the job reads a view.
};

// A source whose values lie in the chunks of stored arrays: of one, or of those of a view.
class ChunkedSource : public Source {
 public:
  // Called for an error in the object with this number. Returning true lets the job go on, and the
  // object's values are reported as unreadable.
  using ErrorHandler = std::function<bool(std::int64_t object, const Error& error)>;
  using ArrayVisitor =
      FunctionRef<void(StoredSource& array, const StoredStep& step, PrefetchBuffer* fetched)>;

  virtual const ArrayRegion& region() const = 0;
  // As steps(), without those in which nothing is stored.
  virtual Walk stored_steps(const Box& tile) const = 0;
  // Visits the array that holds a step in which something may be stored. Returns false if that
  // cannot be opened, and the error has been handled.
  virtual bool with_array(const Box& step, PrefetchBuffer* fetched, ArrayVisitor visit) = 0;
};

}  // namespace headrace
