#pragma once

#include <cstdint>
#include <optional>

#include "kernel/halve.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// Maps the frames of one level of a pyramid to those of the next.
//
// A *plane* is a run of frames with the same index on the leading axis that is halved: one frame,
// or one for each channel if those alternate faster. Planes are paired, and the last one stays
// single if the axis has an odd length. If no leading axis is halved, each frame stays single.
class FramePairing {
 public:
  FramePairing(const FrameLayout& finer, const Halving& halving) {
    for (int axis = 0; axis < finer.leading_axes; ++axis) {
      if (halving.factors[axis] == 1) continue;
      axis_ = axis;
      plane_ = finer.frame_strides[axis];
      depth_ = finer.grid().shape[axis];
      grows_ = axis == 0 && finer.order.growing_axis;
    }
  }

  // The leading axis that is halved.
  std::optional<int> axis() const { return axis_; }
  // The pairing if the stream closes after this many frames, which fixes a growing axis's length.
  FramePairing ending_after(std::int64_t frames) const {
    FramePairing ended = *this;
    if (grows_) ended.depth_ = std::max<std::int64_t>(ceil_div(frames, plane_), 1);
    return ended;
  }

  // How many coarser frames are complete after this many finer ones.
  std::int64_t coarser_frames(std::int64_t frames) const {
    const std::int64_t index = frames / plane_ % depth_;
    const std::int64_t planes = frames / plane_ / depth_ * halved_depth() + index / 2;
    return planes * plane_ + (index % 2 == 1 || index == depth_ - 1 ? frames % plane_ : 0);
  }
  // The first finer frame that contributes to this coarser frame.
  std::int64_t first_finer_frame(std::int64_t frame) const {
    const std::int64_t plane = frame / plane_;
    return (plane / halved_depth() * depth_ + plane % halved_depth() * 2) * plane_ + frame % plane_;
  }
  // The least number of frames, from `frames` on, after which none waits for another.
  std::int64_t end_of_pair(std::int64_t frames) const {
    const std::int64_t planes = ceil_div(frames, plane_);
    return (planes + planes % depth_ % 2) * plane_;
  }

  // How many frames must be buffered: a pair's first plane, and one frame of its second.
  std::int64_t slots() const { return axis_ ? plane_ + 1 : 1; }
  std::int64_t slot_of(std::int64_t frame) const {
    return frame / plane_ % depth_ % 2 == 0 ? frame % plane_ : plane_;
  }

 private:
  std::int64_t halved_depth() const { return ceil_div<std::int64_t>(depth_, 2); }

  std::optional<int> axis_;
  std::int64_t plane_ = 1;  // In frames.
  std::int64_t depth_ = 1;  // In planes.
  bool grows_ = false;
};

}  // namespace headrace::streaming
