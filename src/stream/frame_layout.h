// The geometry of a stream: the order in which frames fill an array.
//
// The array's *leading axes* are those that a frame does not have, and frames are numbered in C
// order over them. A *step* is one index along the first axis, which is the one that grows. A
// *layer* is the set of chunks that one frame is spread over, and an *object row* is the same for
// stored objects: shards, or chunks if there are no shards.
#pragma once

#include <cstdint>
#include <memory>

#include "base/dense_block.h"
#include "engine/array_region.h"
#include "kernel/values.h"

namespace headrace::streaming {

// Describes the memory at `data` as a contiguous box of this shape, in C order.
template <typename Byte>
Strided<Byte> packed_view(Byte* data, const Dims& shape, const DataType& type) {
  return {.planes = {data}, .strides = c_strides(shape, static_cast<std::int64_t>(type.size))};
}

// Divides the frames into *slabs*: the shortest runs of consecutive frames that form a box of whole
// blocks. With chunks as the blocks, the slabs are layers. With objects, they are object rows.
class FrameRanges {
 public:
  FrameRanges(const Dims& shape, int leading_axes, const Dims& block);

  std::int64_t slab_of(std::int64_t frame) const;
  std::int64_t first_frame(std::int64_t slab) const;
  Box box(std::int64_t slab) const;
  // The largest number of frames in a slab.
  std::int64_t frames() const { return first_frame(1); }
  // The number of blocks in a slab.
  std::int64_t blocks() const { return blocks_; }
  // The axis along which slabs are cut. A slab has one index on each earlier axis, and the whole of
  // each later one.
  int axis() const { return axis_; }

 private:
  Dims shape_;
  int axis_ = 0;
  std::int64_t depth_;  // A slab's extent along axis_.
  std::int64_t slabs_along_axis_;
  std::int64_t frames_per_position_ = 1;  // The frames at one index of axis_.
  std::int64_t blocks_ = 1;
};

// An array that is being streamed to. Its metadata has a practically unbounded first axis, so that
// the geometry does not change as the array grows.
struct FrameLayout {
  FrameLayout(std::shared_ptr<Store> array_store, Metadata stored, int frame_axes);
  FrameLayout(const FrameLayout&) = delete;
  FrameLayout& operator=(const FrameLayout&) = delete;

  const Grid& grid() const { return metadata.grid; }
  std::int64_t max_frames() const { return grid().shape[0] * frames_per_step; }
  // The array's shape without the leading axes.
  Shape frame_shape() const { return {grid().shape.begin() + leading_axes, grid().shape.end()}; }
  // The number of the frame that contains this position of the array.
  std::int64_t frame_at(const Dims& position) const { return dot(position, frame_strides); }
  // Visits a few boxes that together cover exactly the frames [first, last).
  void for_each_box(std::int64_t first, std::int64_t last,
                    FunctionRef<void(const Box&)> visit) const;
  // The cell at `position` in a grid of cells of shape `size`, clipped to the array.
  Box cell_box(const Dims& position, const Dims& size) const;
  // Visits each chunk of the object at this grid position, with its slot in the object and its
  // layer.
  void for_each_slot(const Dims& object,
                     FunctionRef<void(std::int64_t slot, std::int64_t layer)> visit) const;
  std::int64_t first_frame_of(const Dims& object) const {
    return frame_at(cell_box(object, grid().shards).lo);
  }

  const std::shared_ptr<Store> store;
  const Metadata metadata;
  const ArrayRegion region;
  const int leading_axes;
  const Dims frame_strides;  // In frames. Zero on a frame's own axes.
  const std::int64_t frames_per_step;
  const std::size_t frame_size;  // In bytes.
  const FrameRanges layers;
  const FrameRanges object_rows;
};

}  // namespace headrace::streaming
