// How the many jobs of one call, such as the arrays of a group, share its threads and memory. Large
// jobs run one after another, each with all the threads. Small ones run concurrently, each with
// one.
#pragma once

#include <cstddef>
#include <cstdint>

#include "plan/job.h"

namespace headrace {

// What the call needs once, whatever its jobs are.
struct SharedNeeds {
  std::uint64_t held = 0;        // Memory that the call already holds, and keeps to its end.
  std::uint64_t held_later = 0;  // More memory that it will hold, apart from its jobs.
  bool remote_source = false;
  bool remote_target = false;
  bool shares_committer = false;
  std::uint64_t object_copies = 0;  // The largest copies_of_object() in the shared Committer.
};

struct JobSharing {
  // Whether a job with this many bytes of values runs concurrently with others.
  bool is_small(std::uint64_t bytes) const { return small_jobs > 1 && bytes < small_size; }
  // How many other jobs may run while that one does.
  std::size_t other_concurrent_jobs(std::uint64_t bytes) const {
    return is_small(bytes) ? small_jobs - 1 : 0;
  }

  std::size_t width = 1;         // Requests for metadata or listings that may be in flight.
  std::size_t small_jobs = 1;    // Small jobs that run at once.
  std::uint64_t small_size = 0;  // A job with fewer bytes of values than this is small.
  int backlog = 0;               // Objects that may wait in the shared Committer.
  // What those counts take beyond min_shared_memory(). At most a quarter of the memory.
  std::uint64_t extra_memory = 0;
};

// The least memory that the call needs apart from its jobs and SharedNeeds::held. It counts one
// thread and one commit, so it is the same under every limit.
std::uint64_t min_shared_memory(const SharedNeeds& needs);

// `resources.memory` is what the limit leaves beyond min_shared_memory().
JobSharing plan_sharing(const SharedNeeds& needs, const Resources& resources);

}  // namespace headrace
