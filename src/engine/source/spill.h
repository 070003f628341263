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

  // Drops the last slab. Then keep() must be called for each of the source's stored_steps().
  void begin(const Box& slab);
  void keep(const Box& step, PrefetchBuffer* fetched, Workspace& workspace);

  bool may_hold(const Box& box) const override { return source_.may_hold(box); }
  Walk steps(const Box& tile) const override;
  void read(const Box& step, PrefetchBuffer* fetched, Receiver& receiver,
            Workspace& workspace) override;

 private:
  enum class State : std::uint8_t { absent, kept, unreadable };

  std::size_t place_of(const Dims& chunk) const { return dot(chunk, strides_) - first_place_; }
  void mark(const Dims& chunk, State state);

  StoredSource& source_;
  const Region& region_;
  const ReadPlan& read_plan_;
  const Chain raw_;
  const std::string folder_;
  os::File file_;

  Dims strides_;  // Of the slab's chunks.
  std::int64_t first_place_ = 0;
  std::vector<std::atomic<State>> states_;
  std::mutex mutex_;                           // Guards cut_ while the slab is being kept.
  std::unordered_map<std::size_t, Dims> cut_;  // The extents of the chunks that are not full.
};

}  // namespace headrace
