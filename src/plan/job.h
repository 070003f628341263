// What the planner is told, and what it answers.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/box.h"
#include "codec/codec.h"
#include "format/grid.h"

namespace headrace {

// One of a job's two arrays. Memory counts as one large raw chunk.
struct ArrayDesc {
  Grid grid;
  Window window;
  CodecTraits codec;
  std::size_t max_encoded = 0;
  std::size_t index_size = 0;  // Zero without shards.
  std::size_t locator_memory = 0;
  std::size_t read_memory = 0;  // As Store::read_memory().
  bool variable = false;        // The values are strings,
  double characters = 0;        // for each of which this many bytes are set aside.
  double most_characters = 0;   // The same, by the chunk that takes most room in the store.
  bool stored = false;
  bool raw = true;
  bool remote = false;
  std::size_t largest_fetch = SIZE_MAX;  // Set by the planner.
};

struct Job {
  enum class Goal {
    read,     // Into the caller's memory, or into nothing; there is no target.
    write,    // Into the target.
    compare,  // With the target.
  };

  Goal goal = Goal::read;
  Dims count;  // The values moved along each axis.
  std::size_t value_size = 1;
  ArrayDesc source;
  ArrayDesc target;
  bool merges = false;          // Some target objects are only partly covered.
  bool passes_through = false;  // Whole chunks need no decoding.
  std::uint64_t held = 0;       // Memory that the job holds anyway, such as listings.
  std::uint64_t metadata = 0;   // What writing the target's metadata takes, afterwards.
  int bundle = 1;               // How many real objects one of the target's stands for.
  // Its call has set aside the buffer pool's slack and the transport, or the commits too.
  bool among_many = false;
  bool shares_committer = false;
};

struct Resources {
  std::uint64_t memory = 0;
  int threads = 1;
  std::int64_t open_files = 0;
  std::uint64_t scratch = 0;
};

// How one array is read.
struct ReadPlan {
  std::vector<Dims> steps;      // The levels of a Walk over its own grid.
  bool whole_chunks = false;    // No chunk is read in part.
  bool shares_objects = false;  // Several steps read one object, so it is kept open.
  std::size_t fetch_size = 0;   // The buffer of each request in flight, if it is remote.
};

// How many of each thing a job may have at once, and the memory that comes to.
struct Concurrency {
  int workers = 0;
  int slots = 0;     // Tiles.
  int lanes = 0;     // Groups of objects that are being written.
  int requests = 0;  // Reads in flight.
  int backlog = 0;   // Objects that wait for their commit.
  int cached = 0;    // Objects that are kept open for reading.
  double memory = 0;
  double overhead = 0;  // The part of `memory` that is not in buffers or codec contexts.
};

struct Schedule {
  enum class Method { direct, pass_through, tiles, spill };

  Method method = Method::direct;
  // In the target's coordinates, as multiples of its chunks. On each axis they either lie within
  // a shard or are a multiple of it.
  Dims tile;
  Dims slab;                      // What is spilled at a time.
  std::int64_t tile_chunks = 0;   // The most that a tile holds.
  std::vector<Dims> chunk_steps;  // The levels of a Walk over the target's chunks.

  ReadPlan source;
  ReadPlan spilled;  // The source, when read back from scratch.
  ReadPlan target;   // When comparing.

  Concurrency concurrency;
  std::uint64_t scratch = 0;
  double bytes_decoded = 0;
  double read_requests = 0;
  // If the longest strings may not fit: a limit under which those that are known do.
  std::uint64_t ample_limit = 0;
  double cost = 0;  // A guess at the nanoseconds that it takes.
};

struct PlanResult {
  std::optional<Schedule> schedule;  // Empty if nothing fits.
  double minimum = 0;                // The least memory with which something does.
};

// The buffer in which a worker gathers small chunks into one write, beyond room for one more.
inline constexpr std::size_t kWriteBatch = 256 * kKiB;

// The buffer through which a merge reads the old object.
inline std::size_t merge_buffer_size(const ArrayDesc& target) {
  if (target.index_size == 0) return target.remote ? std::min(target.max_encoded, 4 * kMiB) : 0;
  return target.remote ? 4 * kMiB : 256 * kKiB;
}

}  // namespace headrace
