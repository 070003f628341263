#pragma once

#include <memory>
#include <optional>

#include "stream/encode_pipeline.h"

namespace headrace::streaming {

// Where a stream will start in one level, and what it must do first. Determining this writes
// nothing.
struct LevelStartState {
  // For arrays that have yet to be created.
  static LevelStartState for_new_arrays(LevelArrays arrays, Metadata metadata,
                                        const AxisOrder& order);
  // Starts after the last safe frame. `metadata` is that of the first array. Throws if another's
  // differs from it.
  static LevelStartState for_existing_arrays(LevelArrays arrays, Metadata metadata,
                                             const AxisOrder& order, Call& call);

  // Moves the start back to `frame`, if that is earlier. The frames from there on will be
  // discarded.
  void rewind(std::int64_t frame);

  std::unique_ptr<const FrameLayout> layout;
  std::int64_t frames = 0;     // The frames that are kept.
  bool is_new = false;         // The array has no objects.
  bool needs_cleanup = false;  // Data may be stored beyond `frames`.
  // The shards will grow in place, but the stored metadata does not declare the front index yet.
  bool must_declare_front_index = false;
  // As in StreamRecord.
  bool moved_index = false;
};

// Writes one array, or one level of all positions' images, from the opening of a stream to its
// close. It cleans up after an earlier stream, and owns the level's checkpoint, sink and pipeline.
// For one thread at a time.
class LevelWriter {
 public:
  // The arrays must exist. `frame_metadata` is as for Checkpoint. `call` is for the background
  // work, and `open_call` is used only by the constructor.
  LevelWriter(LevelStartState start, const LevelPlan& plan, bool sync, FrameCounters& counters,
              FrameMetadataLog* frame_metadata, SpareMemory& memory, Call& call, Call& open_call);

  const FrameLayout& layout() const { return *layout_; }
  std::int64_t frames() const { return counters_.taken; }
  const Checkpoint& checkpoint() const { return checkpoint_; }
  EncodePipeline& pipeline() { return *pipeline_; }

  // Starts to store the last frames. Calling it again does nothing.
  void start_last_flush(DeadlineWaiter& waiter);
  // Call it once the last flush is published. Seals the shards and removes the stream's own files,
  // which leaves an ordinary array.
  void finish();

 private:
  // Removes an earlier stream's drafts, and the objects that lie wholly beyond the kept frames.
  void remove_leftovers(std::size_t array, Call& call) const;

  const std::unique_ptr<const FrameLayout> layout_;
  const bool sync_;
  FrameCounters& counters_;
  Call& call_;
  Checkpoint checkpoint_;
  std::unique_ptr<ObjectSink> sink_;
  std::unique_ptr<EncodePipeline> pipeline_;
  bool last_flush_started_ = false;
};

}  // namespace headrace::streaming
