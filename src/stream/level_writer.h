#pragma once

#include <memory>
#include <optional>

#include "stream/encode_pipeline.h"

namespace headrace {

// Where a stream will start in one array. Finding that out changes nothing.
struct TrackStart {
  // For an array that is yet to be made.
  static TrackStart anew(std::shared_ptr<Store> store, Metadata metadata, int frame_axes);
  // Without `frame_axes`, they are as the last stream had them, or else all but the first.
  static TrackStart after(std::shared_ptr<Store> store, Metadata metadata,
                          std::optional<int> frame_axes, Call& call);

  // Gives up the frames from this one on.
  void rewind(std::int64_t frame);

  std::unique_ptr<const Course> course;
  std::int64_t frames = 0;
  bool fresh = false;
  bool untidy = false;       // Something may be stored beyond those frames.
  bool moves_index = false;  // The stored metadata does not name the front index yet,
  bool moved_index = false;  // and is not to name it in the end.
};

// One array from the start of a stream to its end. For one thread at a time.
class Track {
 public:
  // The array must be there. `call` is that of the background, and `opening` of the caller.
  Track(TrackStart start, const Provisions& provisions, bool sync, FrameTally& tally,
        Allowance& allowance, Call& call, Call& opening);

  const Course& course() const { return *course_; }
  std::int64_t frames() const { return tally_.taken; }
  Conveyor& conveyor() { return *conveyor_; }

  // Starts to store the last frames, unless that has been done.
  void end(Vigil& vigil);
  // Once those are published: leaves an array like any other.
  void leave();

 private:
  void sweep(Call& call);

  const std::unique_ptr<const Course> course_;
  const bool sync_;
  FrameTally& tally_;
  Call& call_;
  Ledger ledger_;
  std::unique_ptr<Outlet> outlet_;
  std::unique_ptr<Conveyor> conveyor_;
  bool ended_ = false;
};

}  // namespace headrace
