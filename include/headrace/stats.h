#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace headrace {

struct Evidence;

// What one call did.
struct Stats {
  double seconds = 0;
  std::uint64_t bytes_read = 0;     // From stores, metadata included.
  std::uint64_t bytes_decoded = 0;  // Produced by codecs; chunks passed through add nothing.
  std::uint64_t bytes_written = 0;  // In chunks and shards.
  std::uint64_t bytes_spilled = 0;  // Written to scratch.
  std::uint64_t read_requests = 0;
  std::uint64_t objects_written = 0;  // Chunks or shards; metadata is not counted.
  std::uint64_t objects_skipped = 0;  // Finished by an earlier run of the same job.
  std::uint64_t chunks_passed_through = 0;
  std::uint64_t retries = 0;  // Requests sent again, and objects merged again.
  // The most that the call held; with RunOptions::whole_process, the peak resident size.
  std::uint64_t peak_memory = 0;

  // Where the time went, summed over the threads that compute.
  double storage_seconds = 0;  // Waiting for the source.
  double decode_seconds = 0;
  double encode_seconds = 0;
  double write_seconds = 0;   // Writing, and waiting for the destination.
  double memory_seconds = 0;  // Waiting for memory.
  // One sentence that says what slowed the call most, and what to change.
  std::string bottleneck;
  // If a copy made an OME-Zarr image from an array: the axes that it took, such as "c, y, x".
  std::string axes = {};
  // For the library's own use: the measurements behind that sentence. May be null.
  std::shared_ptr<const Evidence> evidence = {};
};

// Adds the counts and the times, keeps the larger `peak_memory`, and names the sum's bottleneck.
Stats operator+(const Stats& a, const Stats& b);

// The sums over all calls of this process that have ended.
Stats process_stats();

// One JSON object with the numbers above and `bottleneck`.
std::string to_json(const Stats& stats);

}  // namespace headrace
