// The planner's input (Job and Resources) and its output (Schedule).
//
// A job moves a box of values from a source to a target. An *object* is what a store holds under
// one key: a shard, or a chunk where there are no shards. A *tile* is a box of whole target chunks
// that is in memory at one time. A *step* is the piece of work that a worker takes at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/box.h"
#include "codec/codec.h"
#include "format/grid.h"

namespace headrace {

// What the planner knows about the source or the target of a job. An array in the caller's memory
// counts as one large raw chunk.
struct ArrayDesc {
  Grid grid;
  Window window;  // Where the job's values lie in the array.
  CodecTraits codec;
  std::size_t max_encoded = 0;     // The largest size of one encoded chunk.
  std::size_t index_size = 0;      // Of a shard's index. Zero without shards.
  std::size_t locator_memory = 0;  // What the table of chunk positions takes, if it has one.
  std::size_t read_memory = 0;     // As Store::read_memory().
  int transfer_copies = 0;         // As in StoreTraits.
  // Whether the values are strings of variable length.
  bool variable = false;
  // The bytes that are set aside for the characters of each string.
  double characters = 0;
  // A cautious value for `characters`, measured on the chunk that is largest in the store.
  double max_characters = 0;

  bool stored = false;  // False for the caller's memory.
  bool raw = true;      // No codec changes the bytes.
  bool remote = false;
  // The cap on the buffer of one remote request. plan_job() sets it from the memory limit.
  std::size_t max_fetch_size = SIZE_MAX;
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
  // How many real objects are open for each object of `target`. It is more than one when two
  // pyramid levels are written in one pass, and `target` describes both as a joint grid.
  int real_objects_per_object = 1;
  // The job is one of many in its call, which has already set aside the memory for the buffer
  // pool's slack and for the network transport.
  bool one_of_many = false;
  // The call has also set aside the memory for objects that wait for their commit.
  bool shares_committer = false;
};

// What a job may use. `memory` and `scratch` are in bytes.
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

// How many of each thing a job may have at once, and the memory that they take together.
struct Concurrency {
  int workers = 0;
  // Tiles in memory at once. Workers share a tile if there are fewer slots than workers.
  int slots = 0;
  // Groups of target objects that are written at once. Writes to one file are serialized, so tiles
  // are drawn from several groups to keep the workers on different files.
  int lanes = 0;
  int requests = 0;  // Remote reads in flight.
  // For local reads that miss the page cache: the threads that fill it, and how many steps they may
  // be ahead of the workers. There may be none.
  int read_ahead_threads = 0;
  int read_ahead_steps = 0;
  int backlog = 0;  // Finished objects that wait for their commit.
  int cached = 0;   // Objects that are kept open for reading.
  double memory = 0;
  double overhead = 0;  // The part of `memory` that is not in buffers or codec contexts.
};

// How to run a job.
struct Schedule {
  enum class Method {
    direct,        // Decode straight into the caller's memory, or into nothing.
    pass_through,  // Copy encoded chunks without decoding them.
    tiles,         // Assemble tiles of target chunks from the source.
    spill,         // Decode one slab at a time to scratch disk, and assemble tiles from there.
  };

  Method method = Method::direct;
  // `tile` and `slab` are in the coordinates of the target, or of the source if there is none, and
  // are multiples of its chunks. On each axis they either lie within a shard or are a multiple of
  // it.
  Dims tile;
  Dims slab;                      // What is spilled at a time.
  std::int64_t tile_chunks = 0;   // The most chunks that a tile holds.
  std::vector<Dims> chunk_steps;  // The levels of a Walk over the target's chunks.

  ReadPlan source;
  ReadPlan spilled;  // The source, when read back from scratch.
  ReadPlan target;   // When comparing.

  Concurrency concurrency;
  std::uint64_t scratch = 0;
  double bytes_decoded = 0;  // This and `read_requests` are estimates.
  double read_requests = 0;
  // Zero unless the longest strings may not fit the current limit. Then it is a memory limit under
  // which the longest known strings do fit, for the error message.
  std::uint64_t limit_for_longest_strings = 0;
  double cost = 0;  // The estimated time, in nanoseconds.
};

struct PlanResult {
  std::optional<Schedule> schedule;  // Empty if nothing fits.
  double minimum = 0;                // The least memory with which the job can run.
};

// A worker coalesces small encoded chunks into writes of this size. Its buffer has space for one
// more chunk beyond that. A larger batch saves system calls, but every worker pays for it.
inline constexpr std::size_t kWriteBatch = 256 * kKiB;

// The buffer through which a merge reads the old object. It is larger for a remote store, where
// each refill is a request.
inline std::size_t merge_buffer_size(const ArrayDesc& target) {
  if (target.index_size == 0) return target.remote ? std::min(target.max_encoded, 4 * kMiB) : 0;
  return target.remote ? 4 * kMiB : 256 * kKiB;
}

}  // namespace headrace
