#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "engine/array_region.h"
#include "engine/target/band_sink.h"
#include "engine/target/committer.h"
#include "engine/target/shard_writer.h"
#include "engine/target/write_target.h"

namespace headrace {

// The target's objects that are being written. Thread-safe.
//
// Invariants:
// - An object is opened by the first worker that needs it, and counts down the chunks that the job
//   touches in it. The worker that reports the last one closes the object and hands it to the
//   committer. So each object is written once, however the tiles cut it.
// - An object of an existing array that the job does not fill is merged. The old version is opened
//   once, and all old values come from that version: chunks that the job covers in part are
//   decoded, and chunks that it does not touch are copied still compressed.
// - The commit of a merge is conditional on that version. If another writer replaces it, during the
//   reading or before the commit, the draft is discarded and the committer records a conflict. Then
//   finish_merges() repeats the merge, so neither writer's values are lost.
// - A damaged old object is an error, unless the job overwrites all of its values.
class ObjectWriters {
 public:
  // One object that has some of its chunks.
  class OpenObject {
   public:
    OpenObject(const WriteTarget& target, const Dims& position, const DraftOptions& options,
               Call& call);

    // Where its encoded chunks go.
    ChunkSink& chunks() { return band_ ? static_cast<ChunkSink&>(*band_) : writer; }

    const Dims position;
    const std::int64_t number;
    ShardWriter writer;
    bool merges = false;             // The job does not fill it, so the old object matters.
    std::atomic<bool> lost = false;  // Another writer replaced the old object while it was read.

   private:
    friend class ObjectWriters;
    std::optional<BandWriter> band_;  // Stands in for `writer`, if the target has a sink.
    std::atomic<std::int64_t> chunks_left_;
    bool covered_ = false;  // The job overwrites all that lies within the array's bounds.
    std::mutex mutex_;      // Guards old_ and replaces_damaged_.
    ObjectPointer old_;
    bool replaces_damaged_ = false;
  };

  ObjectWriters(const WriteTarget& target, bool sync, Committer& committer, Call& call);

  // The place of the object at this grid position in the journal.
  std::int64_t ordinal(const Dims& position) const { return dot(position, strides_) - first_; }
  // Whether an earlier run finished this object, or all objects that `box` touches.
  bool finished(const Dims& position) const;
  bool finished(const Box& box) const;

  // Opens the object if need be. The reference is valid until its last chunk has been reported.
  OpenObject& open(const Dims& position);
  // The stored version that is merged with, opened on first use. The commit is conditional on it.
  ObjectPointer old(OpenObject& object);
  // Whether the object must be stored even if it is all fill, because the old one cannot be erased
  // safely.
  bool must_store(OpenObject& object);
  // Makes the next merge of the object at `position` use `held` as the old version.
  void merge_with(const Dims& position, ObjectPointer held);
  // Reports that this many more of the object's chunks are done. After the last, it is committed.
  void finish_chunks(OpenObject& object, std::int64_t chunks, Workspace& workspace);

  // Runs `read`, which reads the old object, unless that is known to be replaced. If `read` finds
  // it replaced, this sets `object.lost` and does not throw.
  static void unless_replaced(OpenObject& object, FunctionRef<void()> read);

 private:
  void finish(OpenObject& object, Workspace& workspace);

  const WriteTarget& target_;
  const DraftOptions options_;
  Committer& committer_;
  Call& call_;
  Dims strides_;
  std::int64_t first_;

  std::mutex mutex_;  // Guards open_.
  std::unordered_map<std::int64_t, std::unique_ptr<OpenObject>> open_;
};

}  // namespace headrace
