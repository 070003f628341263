// From what a call has measured to the sentence that says why it was no faster.
#pragma once

#include <cstdint>
#include <string>

#include "headrace/stats.h"

namespace headrace {

// What the engine tells of a job.
struct JobNote {
  std::uint64_t bytes = 0;        // Of its values.
  std::uint64_t chunk_bytes = 0;  // Of the stored chunks that hold them, decoded once.
  int workers = 0;
  int threads = 0;            // The most workers that it was allowed.
  bool few_requests = false;  // The memory limit keeps reads from being in flight.
  bool remote_source = false;
  bool remote_target = false;
};

// HTTP requests in one direction. The times are summed over them.
struct Traffic {
  std::uint64_t requests = 0;
  std::uint64_t pushed_back = 0;
  std::uint64_t failed = 0;  // In other ways.
  double seconds = 0;
  double silent_seconds = 0;  // Of those, waiting for an answer to begin.
  double failed_seconds = 0;
};

struct Evidence {
  // Sums the sizes, and otherwise keeps what is known of the largest job.
  void add(const JobNote& note);
  void add(const Evidence& other);

  JobNote job;
  std::uint64_t largest = 0;
  std::string codec;  // The destination's.
  Traffic reads;
  Traffic writes;
  double sync_seconds = 0;  // Part of Stats::write_seconds.
  bool command_line = false;
};

std::string name_bottleneck(const Stats& stats, const Evidence& evidence);

}  // namespace headrace
