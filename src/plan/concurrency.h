// What a job holds in memory, and how many workers, tiles and requests a limit allows.
#pragma once

#include <cstdint>

#include "plan/job.h"
#include "plan/memory_allocator.h"
#include "runtime/memory_costs.h"

namespace headrace {

// The most objects that may wait in a Committer.
// Each upload holds a connection, while a local file that waits for its sync holds only a name. So
// the local backlog can be long, which lets one sync cover many files.
inline constexpr double kMaxUploads = 64;
inline constexpr double kMaxBacklog = 4096;

// What a job could use. For each count in Concurrency, it says what one more costs and how many
// would help.
struct ResourceDemand {
  struct Kind {
    MemoryCost each;
    double max_useful = 0;  // More than this would not help. Zero if the job needs none.
  };

  double fixed = 0;  // Overhead that does not depend on the counts.
  Kind worker;       // A thread, with its codec workspace.
  Kind slot;         // A tile in memory.
  Kind lane;         // A group of target objects that is being written.
  Kind request;      // A remote read in flight.
  Kind commit;       // An object that waits for its commit.
  Kind cached;       // An object that is kept open for reading.
  Kind read_ahead;   // A thread that fills the page cache. A job can do without any.
  // Files that are open for each slot and for each lane.
  double slot_files = 0;
  double lane_files = 0;

  // The cost with one of each kind that is needed.
  MemoryCost minimum() const;
};

// The part of the demand that is the same for every tile shape.
ResourceDemand base_demand(const Job& job, const Resources& resources);
// Adds the cost of reading `desc` by `read_plan`, in `steps` steps.
void add_read_demand(const Job& job, const ArrayDesc& desc, const ReadPlan& read_plan, double steps,
                     ResourceDemand& demand);
// Whether base_demand() gives each worker a buffer for encoded chunks.
bool has_write_buffer(const Job& job);
// The memory that one target object holds while it is being written.
double open_object_memory(const Job& job);

// Spends the memory and the open files in `resources` on the demand, the most valuable kinds first.
// The result has zero workers if even the minimum does not fit.
Concurrency allocate_concurrency(const ResourceDemand& demand, const Resources& resources);

// The memory that the target's store takes itself while it writes one object.
double copies_of_object(const ArrayDesc& target);

}  // namespace headrace
