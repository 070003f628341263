#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/os/os.h"
#include "engine/source/stored_source.h"

namespace headrace {

// One slab of a stored source, decoded to a nameless scratch file from which tiles read by byte
// range. A job spills when the tiles that fit in memory would decode each source chunk many times.
//
// Invariants:
// - Each slab has two passes that do not overlap: write_step() for all steps, and then read().
//   Within a pass, steps run concurrently.
// - Each source chunk that the slab touches has a fixed place in the file, the size of a decoded
//   chunk. Values keep their offsets within the chunk, so it can be read back as an uncompressed
//   one.
// - Only what the slab needs is written. The rest of the file is holes, from which no value is
//   delivered.
// - The state of each chunk is kept in memory, so absent and unreadable chunks are reported to the
//   receiver as the source would report them.
class Spill final : public Source {
 public:
  Spill(StoredSource& source, const ReadPlan& read_plan, const std::string& folder);

  // Discards the previous slab. Then call write_step() for each of the source's stored_steps().
  void begin(const Box& slab);
  void write_step(const Box& step, PrefetchBuffer* fetched, Workspace& workspace);

  bool may_hold(const Box& box) const override { return source_.may_hold(box); }
  Walk steps(const Box& tile) const override;
  void read(const Box& step, PrefetchBuffer* fetched, Receiver& receiver,
            Workspace& workspace) override;

 private:
  enum class ChunkState : std::uint8_t { absent, spilled, unreadable };

  std::size_t index_of(const Dims& chunk) const { return dot(chunk, strides_) - first_index_; }
  void mark(const Dims& chunk, ChunkState state);

  StoredSource& source_;
  const ArrayRegion& region_;
  const ReadPlan& read_plan_;
  const Chain raw_codecs_;
  const std::string folder_;
  os::File file_;

  Dims strides_;  // Of the slab's chunks.
  std::int64_t first_index_ = 0;
  std::vector<std::atomic<ChunkState>> states_;
  // Guards short_extents_ while the slab is being written.
  std::mutex mutex_;
  // By index_of(), the extents of the chunks that are stored smaller than the grid's.
  std::unordered_map<std::size_t, Dims> short_extents_;
};

}  // namespace headrace
