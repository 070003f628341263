#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "engine/region.h"
#include "engine/target/band_sink.h"
#include "engine/target/committer.h"
#include "engine/target/shard_writer.h"
#include "engine/target/write_target.h"

namespace headrace {

// The target's objects that have some of their chunks. Each goes to the committer with its last
// one, so it is written once however the tiles cut it. Thread-safe.
class ObjectWriters {
 public:
  class Open {
   public:
    Open(const WriteTarget& target, const Dims& position, const DraftOptions& options, Call& call);

    // Where its encoded chunks go.
    ChunkSink& chunks() { return band_ ? static_cast<ChunkSink&>(*band_) : writer; }

    const Dims position;
    const std::int64_t number;
    ShardWriter writer;
    bool merges = false;             // The job does not fill it.
    std::atomic<bool> lost = false;  // Another writer replaced the old object while it was read.

   private:
    friend class ObjectWriters;
    std::optional<BandWriter> band_;  // Stands in for `writer`, if the target has a sink.
    std::atomic<std::int64_t> chunks_left_;
    bool covered_ = false;  // Up to the edge of the array.
    std::mutex mutex_;      // Guards these two.
    ObjectPointer old_;
    bool replaces_damaged_ = false;
  };

  ObjectWriters(const WriteTarget& target, bool sync, Committer& committer, Call& call);

  // The place of the object at this grid position in the journal.
  std::int64_t ordinal(const Dims& position) const { return dot(position, strides_) - first_; }
  // Whether an earlier run finished it, or all that `box` touches.
  bool finished(const Dims& position) const;
  bool finished(const Box& box) const;

  // The result lasts until its last chunk is settled.
  Open& open(const Dims& position);
  // What is stored there now; the commit will depend on that.
  ObjectPointer old(Open& object);
  // Whether it must be stored even if it is all fill, since the old one cannot be erased safely.
  bool must_store(Open& object);
  // Makes the next merge of the object at `position` use this one.
  void merge_with(const Dims& position, ObjectPointer held);
  // This many more of its chunks have been added to the writer.
  void settle(Open& object, std::int64_t chunks, Workspace& workspace);

  // Runs `read`, which reads the old object, unless or until that has been replaced.
  static void unless_replaced(Open& object, FunctionRef<void()> read);

 private:
  void finish(Open& object, Workspace& workspace);

  const WriteTarget& target_;
  const DraftOptions options_;
  Committer& committer_;
  Call& call_;
  Dims strides_;
  std::int64_t first_;

  std::mutex mutex_;  // Guards open_.
  std::unordered_map<std::int64_t, std::unique_ptr<Open>> open_;
};

}  // namespace headrace
