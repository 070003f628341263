#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/os/os.h"
#include "engine/source/stored_source.h"

namespace headrace {

// One slab of a source, decoded to nameless scratch files from which tiles read by byte
// range. A job spills when the tiles that fit in memory would decode each source chunk many times.
//
// Invariants:
// - Each slab has two passes that do not overlap: write_step() for all steps, and then read().
//   Within a pass, steps run concurrently.
// - Each source chunk that the slab touches has a fixed place in a file, the size of a decoded
//   chunk. Values keep their offsets within the chunk, so it can be read back as an uncompressed
//   one. The values of a view are spilled as its arrays store them, and converted when read back.
// - Consecutive chunks go to different files, of which there is one for each worker, because the
//   system serialises writes to one file.
// - Only what the slab needs is written. The rest is holes, from which no value is delivered.
// - The state of each chunk is kept in memory, so absent and unreadable chunks are reported to the
//   receiver as the source would report them.
class Spill final : public Source {
 public:
  Spill(ChunkedSource& source, const Schedule& schedule, std::string folder);

  // Starts a slab. Then call write_step() for each of the source's stored_steps().
  void begin(const Box& slab);
  void write_step(const Box& step, PrefetchBuffer* fetched, Workspace& workspace);
  // Frees the slab's files, side by side.
  void end(Call& call);

  bool may_hold(const Box& box) const override { return source_.may_hold(box); }
  Walk steps(const Box& tile) const override;
  void read(const Box& step, PrefetchBuffer* fetched, Receiver& receiver,
            Workspace& workspace) override;

 private:
  enum class ChunkState : std::uint8_t { absent, spilled, unreadable };

  // Where the chunks of one stored array begin.
  struct SpilledArray {
    std::int64_t ordinal = 0;  // As StoredStep::ordinal().
    std::uint64_t offset = 0;  // In each file.
    std::size_t first_index = 0;
    // In `grids_`: the grid position of its first chunk, and then the strides of its chunks.
    std::size_t grid = 0;
  };
  struct ChunkPlace {
    std::size_t index;  // In `states_`.
    const os::File& file;
    std::uint64_t offset;
  };

  ChunkPlace place_of(const StoredStep& step, const Dims& chunk) const;
  void mark(std::size_t index, ChunkState state);
  void mark_unreadable(const StoredStep& step, const Box& box);
  void write_array(StoredSource& array, const StoredStep& step, PrefetchBuffer* fetched,
                   Workspace& workspace);
  void read_array(const StoredStep& step, Receiver& receiver, Workspace& workspace) const;

  ChunkedSource& source_;
  const ArrayRegion& region_;
  const Schedule& schedule_;
  const std::string folder_;
  const std::size_t file_count_;
  std::vector<os::File> files_;

  std::vector<SpilledArray> arrays_;  // Sorted by ordinal.
  std::vector<std::int64_t> grids_;
  std::vector<std::atomic<ChunkState>> states_;
  // Guards short_extents_ while the slab is being written.
  std::mutex mutex_;
  // By their index, the extents of the chunks that are stored smaller than the grid's.
  std::unordered_map<std::size_t, Shape> short_extents_;
};

}  // namespace headrace
