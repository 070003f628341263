#pragma once

#include <memory>
#include <optional>

#include "stream/encode_pipeline.h"

namespace headrace::streaming {

// Where a stream will start in one array. Finding that out changes nothing.
struct LevelStart {
  // For an array that is yet to be made.
  static LevelStart anew(std::shared_ptr<Store> store, Metadata metadata, int frame_axes);
  // Without `frame_axes`, they are as the last stream had them, or else all but the first.
  static LevelStart after(std::shared_ptr<Store> store, Metadata metadata,
                          std::optional<int> frame_axes, Call& call);

  // Gives up the frames from this one on.
  void rewind(std::int64_t frame);

  std::unique_ptr<const FrameLayout> frame_layout;
  std::int64_t frames = 0;
  bool fresh = false;
  bool untidy = false;       // Something may be stored beyond those frames.
  bool moves_index = false;  // The stored metadata does not name the front index yet,
  bool moved_index = false;  // and is not to name it in the end.
};

// One array from the start of a stream to its end. For one thread at a time.
class LevelWriter {
 public:
  // The array must be there. `call` is that of the background, and `opening` of the caller.
  LevelWriter(LevelStart start, const LevelPlan& level_plan, bool sync, FrameCounters& counters,
              MemoryReservation& reservation, Call& call, Call& opening);

  const FrameLayout& frame_layout() const { return *frame_layout_; }
  std::int64_t frames() const { return counters_.taken; }
  EncodePipeline& pipeline() { return *pipeline_; }

  // Starts to store the last frames, unless that has been done.
  void end(Waiter& waiter);
  // Once those are published: leaves an array like any other.
  void leave();

 private:
  void sweep(Call& call);

  const std::unique_ptr<const FrameLayout> frame_layout_;
  const bool sync_;
  FrameCounters& counters_;
  Call& call_;
  Checkpoint checkpoint_;
  std::unique_ptr<ObjectSink> sink_;
  std::unique_ptr<EncodePipeline> pipeline_;
  bool ended_ = false;
};

}  // namespace headrace::streaming
