// What a job holds in memory, and how many workers, tiles and requests a limit allows.
#pragma once

#include <cstdint>

#include "plan/job.h"

namespace headrace {

// A thread's stack, and what its malloc arena keeps.
inline constexpr std::size_t kThreadMemory = 384 * kKiB;
// What one object holds while it waits for its commit.
std::size_t commit_memory(bool remote);

// Bytes for each thing of a kind, and how many of them could be of use.
struct Demand {
  struct Kind {
    double buffers = 0;   // In buffers and codec contexts.
    double overhead = 0;  // Everything else.
    double useful = 0;

    double size() const { return buffers + overhead; }
  };

  double fixed = 0;
  Kind worker;
  Kind slot;
  Kind lane;
  Kind request;
  Kind commit;
  Kind cached;
  // Files that are open for each slot and for each lane.
  double slot_files = 0;
  double lane_files = 0;

  double minimum() const;
};

// The part of the demand that is the same for every tile shape.
Demand basic_demand(const Job& job, const Resources& resources);
// Adds what reading `side` in this way takes, in `steps` steps.
void add_reading(const Job& job, const Side& side, const Reading& reading, double steps,
                 Demand& demand);
// What one target object holds while it is being written.
double open_object_size(const Job& job);

// No workers if even the minimum does not fit.
Staff allot(const Demand& demand, const Resources& resources);

}  // namespace headrace
