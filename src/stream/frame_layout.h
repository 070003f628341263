// The order in which frames fill an array. Its leading axes are those that a frame does not have,
// and frames are numbered in C order over them. A step is one position on the first axis.
#pragma once

#include <cstdint>
#include <memory>

#include "base/runs.h"
#include "engine/region.h"
#include "kernel/values.h"

namespace headrace::streaming {

// A box of this shape in C order.
template <typename Byte>
Strided<Byte> packed_view(Byte* data, const Dims& shape, const DataType& type) {
  return {.planes = {data}, .strides = c_strides(shape, static_cast<std::int64_t>(type.size))};
}

// Cuts the frames into the shortest runs that are boxes of whole blocks.
class FramePartition {
 public:
  FramePartition(const Dims& shape, int leading_axes, const Dims& block);

  std::int64_t slab_of(std::int64_t frame) const;
  std::int64_t first_frame(std::int64_t slab) const;
  Box box(std::int64_t slab) const;
  // The most that one has.
  std::int64_t frames() const { return first_frame(1); }
  std::int64_t blocks() const { return blocks_; }
  // The axes after this one are whole in every slab.
  int axis() const { return axis_; }

 private:
  Dims shape_;
  int axis_ = 0;
  std::int64_t depth_;
  std::int64_t slabs_along_axis_;
  std::int64_t frames_per_position_ = 1;  // At one position on the axis.
  std::int64_t blocks_ = 1;
};

// An array that is being streamed to, as if its first axis had no end.
struct FrameLayout {
  FrameLayout(std::shared_ptr<Store> array_store, Metadata stored, int frame_axes);
  FrameLayout(const FrameLayout&) = delete;
  FrameLayout& operator=(const FrameLayout&) = delete;

  const Grid& grid() const { return metadata.grid; }
  std::int64_t max_frames() const { return grid().shape[0] * frames_per_step; }
  // Without the axes that a frame does not have.
  Shape frame_shape() const { return {grid().shape.begin() + leading_axes, grid().shape.end()}; }
  std::int64_t frame_at(const Dims& position) const { return dot(position, frame_strides); }
  // The frames [first, last) as a few boxes.
  void for_each_box(std::int64_t first, std::int64_t last,
                    FunctionRef<void(const Box&)> visit) const;
  // What the array has of the cell at this position, in a grid of cells of this size.
  Box cell_box(const Dims& position, const Dims& size) const;
  // Visits the chunks of the object at this position, with the layer that each lies in.
  void for_each_slot(const Dims& object,
                     FunctionRef<void(std::int64_t slot, std::int64_t layer)> visit) const;
  std::int64_t first_frame_of(const Dims& object) const {
    return frame_at(cell_box(object, grid().shards).lo);
  }

  const std::shared_ptr<Store> store;
  const Metadata metadata;
  const Region region;
  const int leading_axes;
  const Dims frame_strides;  // Zero on a frame's own axes.
  const std::int64_t frames_per_step;
  const std::size_t frame_size;
  const FramePartition layers;       // Of chunks.
  const FramePartition object_rows;  // Of objects.
};

}  // namespace headrace::streaming
