// What a job holds in memory, and how many workers, tiles and requests a limit allows.
#pragma once

#include <cstdint>

#include "plan/job.h"
#include "plan/memory_allocator.h"
#include "runtime/memory_costs.h"

namespace headrace {

// The things that a job could use, what each costs, and how many of each would help.
struct Demand {
  struct Kind {
    MemoryCost each;
    double useful = 0;  // Zero if the job needs none.
  };

  double fixed = 0;  // Overhead that does not depend on the counts.
  Kind worker;
  Kind slot;
  Kind lane;
  Kind request;
  Kind commit;
  Kind cached;
  // Files that are open for each slot and for each lane.
  double slot_files = 0;
  double lane_files = 0;

  // With one of each kind that is needed.
  MemoryCost minimum() const;
};

// The part of the demand that is the same for every tile shape.
Demand basic_demand(const Job& job, const Resources& resources);
// Adds what reading `desc` in this way takes, in `steps` steps.
void add_reading(const Job& job, const ArrayDesc& desc, const ReadPlan& read_plan, double steps,
                 Demand& demand);
// What one target object holds while it is being written.
double open_object_size(const Job& job);

// No workers if even the minimum does not fit.
Concurrency allocate_concurrency(const Demand& demand, const Resources& resources);

}  // namespace headrace
