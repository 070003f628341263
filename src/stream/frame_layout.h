// The geometry of a stream: the order in which frames fill an array.
//
// All of it describes one array whose axes are in the order of acquisition. Its *leading axes* are
// those that a frame does not have, and frames are numbered in C order over them. A *step* is one
// index along the first axis, which is the one that grows. A *layer* is the set of chunks that one
// frame is spread over, and an *object row* is the same for stored objects: shards, or chunks if
// there are no shards.
//
// What is stored may have its axes in another order, and may be one array for each position. Only
// the strides within chunks and shards, and FrameLayout::locate(), depend on that.
#pragma once

#include <cstdint>
#include <memory>

#include "base/dense_block.h"
#include "engine/array_region.h"
#include "format/locator.h"
#include "kernel/values.h"
#include "stream/acquisition.h"
#include "stream/level_arrays.h"

namespace headrace::streaming {

// The folder within an array that holds a stream's drafts and its record.
inline constexpr const char* kStreamStaging = ".headrace-stream";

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

// Relates the axes of a FrameLayout to the stored ones and to those of the caller's frames. The
// layout has the leading axes in the order of acquisition, and a frame's own in the stored order.
struct AxisOrder {
  static constexpr int kPosition = -1;

  // `stored_dims` has an entry for each stored axis. Throws ErrorKind::invalid_argument if the
  // acquisition does not fit them.
  AxisOrder(const Acquisition& acquisition, const DimensionNames& stored_dims);

  // Returns the value for each of the layout's axes, which is `for_position` on that of positions.
  Dims from_stored(const Dims& stored, std::int64_t for_position) const;
  Dims to_stored(const Dims& dims) const;

  Dims stored_axes;  // For each of the layout's axes: the stored one, or kPosition.
  Dims given_axes;   // For each of its last axes: the one of the caller's frames.
  int leading_axes = 0;
  std::optional<int> growing_axis;  // Among the stored ones.
};

// Where an object of a FrameLayout is stored.
struct ObjectAddress {
  std::size_t array = 0;  // Among FrameLayout::arrays.
  std::string key;        // In that array.
  std::string root_key;   // In the stream's root.
};

// One level of a stream. If its first axis grows, that is practically unbounded here, so that the
// geometry does not change meanwhile.
struct FrameLayout {
  FrameLayout(LevelArrays level_arrays, const Metadata& stored_metadata, AxisOrder axis_order);
  FrameLayout(const FrameLayout&) = delete;
  FrameLayout& operator=(const FrameLayout&) = delete;

  const Grid& grid() const { return metadata.grid; }
  std::int64_t max_frames() const { return grid().shape[0] * frames_per_step; }
  // The array's shape without the leading axes.
  Shape frame_shape() const { return {grid().shape.begin() + leading_axes, grid().shape.end()}; }
  // The same in the caller's order of axes.
  Shape given_frame_shape() const;
  Shape inner_shape() const {
    return {grid().shape.begin() + 1, grid().shape.begin() + leading_axes};
  }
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

  ObjectAddress locate(const Dims& object) const;
  // The inverse of locate(). Empty if the key is not that of an object.
  std::optional<Dims> object_at(std::size_t array, std::string_view key) const;
  ObjectPointer open_stored(const Dims& object, Call& call) const;
  // The key in the stream's root of the folder for this level's drafts.
  std::string staging() const { return arrays.key_prefix(0) + kStreamStaging; }

  const LevelArrays arrays;
  const AxisOrder order;
  Store* const store;     // The first of the arrays.
  const Metadata stored;  // Of each of the arrays.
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
