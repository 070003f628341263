#pragma once

#include <memory>
#include <optional>

#include "stream/encode_pipeline.h"

namespace headrace::streaming {

// Where a stream will start in one array. Finding that out changes nothing.
struct LevelStartState {
  // For an array that is yet to be made.
  static LevelStartState for_new_array(std::shared_ptr<Store> store, Metadata metadata,
                                       int frame_axes);
  // Without `frame_axes`, they are as the last stream had them, or else all but the first.
  static LevelStartState for_existing_array(std::shared_ptr<Store> store, Metadata metadata,
                                            std::optional<int> frame_axes, Call& call);

  // Gives up the frames from this one on.
  void rewind(std::int64_t frame);

  std::unique_ptr<const FrameLayout> layout;
  std::int64_t frames = 0;
  bool is_new = false;
  bool needs_cleanup = false;             // Something may be stored beyond those frames.
  bool must_declare_front_index = false;  // The stored metadata does not name the front index yet,
  bool moved_index = false;               // and is not to name it in the end.
};

// One array from the start of a stream to its end. For one thread at a time.
class LevelWriter {
 public:
  // The array must be there. `call` is that of the background, and `open_call` of the caller.
  LevelWriter(LevelStartState start, const LevelPlan& plan, bool sync, FrameCounters& counters,
              MemoryReservation& reservation, Call& call, Call& open_call);

  const FrameLayout& layout() const { return *layout_; }
  std::int64_t frames() const { return counters_.taken; }
  EncodePipeline& pipeline() { return *pipeline_; }

  // Starts to store the last frames, unless that has been done.
  void start_last_flush(DeadlineWaiter& waiter);
  // Once those are published: leaves an array like any other.
  void finish();

 private:
  void remove_leftovers(Call& call);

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
