#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/os/os.h"
#include "engine/source/stored_source.h"

namespace headrace {

// One slab of a stored source, decoded to a scratch file from which any part can be read. Each
// chunk has a place there, but only what the slab needs of it is written.
class Spill final : public Source {
 public:
  Spill(StoredSource& source, const ReadPlan& read_plan, const std::string& folder);

  // Drops the last slab. Then write_step() must be called for each of the source's stored_steps().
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
  const Region& region_;
  const ReadPlan& read_plan_;
  const Chain raw_codecs_;
  const std::string folder_;
  os::File file_;

  Dims strides_;  // Of the slab's chunks.
  std::int64_t first_index_ = 0;
  std::vector<std::atomic<ChunkState>> states_;
  std::mutex mutex_;                           // Guards short_extents_ while the slab is being kept.
  std::unordered_map<std::size_t, Dims> short_extents_;  // The extents of the chunks that are not full.
};

}  // namespace headrace
