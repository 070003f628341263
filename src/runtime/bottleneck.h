// Turns a call's measurements into the sentence that says why it was no faster.
#pragma once

#include <cstdint>
#include <string>

#include "headrace/stats.h"

namespace headrace {

// What the engine reports about a job when it starts.
struct JobReport {
  std::uint64_t bytes = 0;        // The size of its values.
  std::uint64_t chunk_bytes = 0;  // The decoded size of the source chunks that hold them.
  int workers = 0;
  int threads = 0;  // The most workers that it was allowed.
  bool requests_limited_by_memory =
      false;  // The memory limit restricts the number of reads in flight.
  bool remote_source = false;
  bool remote_target = false;
  double encode_cost = 0;  // CodecTraits::encode_cost of the target. Zero if nothing is encoded.
};

// HTTP requests in one direction. The times are summed over them.
struct Traffic {
  std::uint64_t requests = 0;
  std::uint64_t throttled = 0;  // Answered with 429 or 503.
  std::uint64_t failed = 0;     // Failed for another reason.
  double seconds = 0;
  double latency_seconds = 0;  // The part of `seconds` spent waiting for the server to send.
  double failed_seconds = 0;
};

// The measurements that the advice depends on, beyond the numbers in Stats. It covers one call or
// the sum of several. A new field also belongs in for_each_evidence_field() in stats.cc.
struct Evidence {
  // Both overloads sum the sizes. The other fields of `job` describe the largest job.
  void add(const JobReport& note);
  void add(const Evidence& other);

  JobReport job;
  std::uint64_t largest = 0;  // JobReport::bytes of the largest single job.
  std::string codec;          // The label of the destination's codec, to be shown.
  Traffic reads;
  Traffic writes;
  double sync_seconds = 0;  // Part of Stats::write_seconds.
  bool command_line = false;
};

// The sentence that names the call's bottleneck and says what to change.
std::string name_bottleneck(const Stats& stats, const Evidence& evidence);
// Sets Stats::bottleneck to that sentence, and Stats::evidence.
void set_bottleneck(Stats& stats, Evidence evidence);
// The part of `sum + more` that needs no evidence.
void add_numbers(Stats& sum, const Stats& more);

}  // namespace headrace
