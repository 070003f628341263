#pragma once

#include <cstdint>

#include "engine/region.h"
#include "kernel/halve.h"
#include "plan/occupancy.h"

namespace headrace {

class BandSink;
class Committer;
class Journal;

// Where a job writes.
struct WriteTarget {
  const Region& region;
  // A new array: nothing is in it, and no one else writes there.
  bool fresh = false;
  // What an existing one holds.
  Occupancy occupancy = {};
  Journal* journal = nullptr;
  // Takes the chunks in place of the store. `region` is then the sink's, and fresh.
  BandSink* sink = nullptr;
  // For one of many fresh arrays in a store: the committer that they share, which the caller must
  // finish, and the number of this one's first object in the journal.
  Committer* committer = nullptr;
  std::int64_t first_ordinal = 0;
  bool runs_alone = true;

  // The next level of a pyramid, which is made from the same tiles. It has the job's axes.
  const WriteTarget* coarser = nullptr;
  Halving halving = {};
  bool written = false;  // This one is whole already, and is the source too.
};

// A source's fill value, as far as writing cares.
struct SourceFill {
  const Fill& fill;
  bool stated = true;
};

}  // namespace headrace
