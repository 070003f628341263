// How the many jobs of one call, such as the arrays of a group, share its threads and memory. Large
// jobs run in turn, each with all the threads. Small ones run side by side, each with one.
#pragma once

#include <cstddef>
#include <cstdint>

#include "plan/job.h"

namespace headrace {

// What the call needs once, whatever its jobs are.
struct SharedNeeds {
  std::uint64_t held = 0;     // Memory that it holds already, and throughout.
  std::uint64_t to_come = 0;  // More that it will hold, beside its jobs.
  bool remote_source = false;
  bool remote_target = false;
  bool shares_committer = false;
};

struct JobSharing {
  // Whether a job with this many bytes of values runs beside others, and beside how many.
  bool is_small(std::uint64_t bytes) const { return small_jobs > 1 && bytes < small_size; }
  std::size_t jobs_beside(std::uint64_t bytes) const {
    return is_small(bytes) ? small_jobs - 1 : 0;
  }

  std::size_t width = 1;       // Requests for metadata or listings that may be in flight.
  std::size_t small_jobs = 1;  // Small jobs that run at once.
  std::uint64_t small_size = 0;
  int backlog = 0;  // Objects that may wait in the shared Committer.
  // What those counts take beyond least_shared_memory(). At most a quarter of the memory.
  std::uint64_t extra_memory = 0;
};

// Without SharedNeeds::held. It has one thread and one commit, so it is the same under every limit.
std::uint64_t least_shared_memory(const SharedNeeds& needs);

// `resources.memory` is what is left beyond that least memory.
JobSharing plan_sharing(const SharedNeeds& needs, const Resources& resources);

}  // namespace headrace
