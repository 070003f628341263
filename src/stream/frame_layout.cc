#include "stream/frame_layout.h"

namespace headrace::streaming {
namespace {

// Makes the first axis as long as it can be while byte offsets stay well within 63 bits.
Metadata with_unbounded_first_axis(Metadata metadata) {
  Grid& grid = metadata.grid;
  grid.shape[0] = 1;
  const auto step_size = grid.shape.product() * static_cast<std::int64_t>(metadata.type.size);
  grid.shape[0] = std::max<std::int64_t>((std::int64_t{1} << 60) / step_size, 1);
  grid.objects_along[0] = ceil_div(grid.shape[0], grid.shards[0]);
  return metadata;
}

Dims leading_extents(const Dims& shape, int leading_axes) {
  return each_axis(shape.rank(), [&](int axis) { return axis < leading_axes ? shape[axis] : 1; });
}

Dims leading_strides(const Dims& shape, int leading_axes) {
  const Dims strides = c_strides(leading_extents(shape, leading_axes));
  return each_axis(shape.rank(), [&](int axis) { return axis < leading_axes ? strides[axis] : 0; });
}

}  // namespace

FrameRanges::FrameRanges(const Dims& shape, int leading_axes, const Dims& block) : shape_(shape) {
  while (axis_ < leading_axes - 1 && std::min(block[axis_], shape[axis_]) == 1) ++axis_;
  depth_ = std::min(block[axis_], shape[axis_]);
  slabs_along_axis_ = ceil_div(shape[axis_], depth_);
  for (int axis = axis_ + 1; axis < shape.rank(); ++axis) {
    if (axis < leading_axes) frames_per_position_ *= shape[axis];
    blocks_ *= ceil_div(shape[axis], block[axis]);
  }
}

std::int64_t FrameRanges::slab_of(std::int64_t frame) const {
  const std::int64_t position = frame / frames_per_position_;
  return position / shape_[axis_] * slabs_along_axis_ + position % shape_[axis_] / depth_;
}

std::int64_t FrameRanges::first_frame(std::int64_t slab) const {
  return (slab / slabs_along_axis_ * shape_[axis_] + slab % slabs_along_axis_ * depth_) *
         frames_per_position_;
}

Box FrameRanges::box(std::int64_t slab) const {
  Box box = Box::of(shape_);
  box.lo[axis_] = slab % slabs_along_axis_ * depth_;
  box.hi[axis_] = std::min(box.lo[axis_] + depth_, shape_[axis_]);
  slab /= slabs_along_axis_;
  for (int axis = axis_ - 1; axis >= 0; --axis) {
    box.lo[axis] = slab % shape_[axis];
    box.hi[axis] = box.lo[axis] + 1;
    slab /= shape_[axis];
  }
  return box;
}

FrameLayout::FrameLayout(std::shared_ptr<Store> array_store, Metadata stored, int frame_axes)
    : store(std::move(array_store)),
      metadata(with_unbounded_first_axis(std::move(stored))),
      region(*store, metadata),
      leading_axes(grid().rank() - frame_axes),
      frame_strides(leading_strides(grid().shape, leading_axes)),
      frames_per_step(frame_strides[0]),
      frame_size(grid().shape.product() / max_frames() * metadata.type.size),
      layers(grid().shape, leading_axes, grid().chunks),
      object_rows(grid().shape, leading_axes, grid().shards) {}

void FrameLayout::for_each_box(std::int64_t first, std::int64_t last,
                               FunctionRef<void(const Box&)> visit) const {
  if (first >= last) return;
  const Dims extents = leading_extents(grid().shape, leading_axes);
  DenseBlock(extents, c_strides(extents)).for_each_box(first, last, [&](Box box) {
    for (int axis = leading_axes; axis < box.rank(); ++axis) box.hi[axis] = grid().shape[axis];
    visit(box);
  });
}

Box FrameLayout::cell_box(const Dims& position, const Dims& size) const {
  return region.window.in_cell(region.all(), position, size);
}

void FrameLayout::for_each_slot(const Dims& object,
                                FunctionRef<void(std::int64_t, std::int64_t)> visit) const {
  region.window.for_each_cell(cell_box(object, grid().shards), grid().chunks,
                              [&](const Box& part, const Dims& chunk) {
                                visit(grid().slot_of(chunk), layers.slab_of(frame_at(part.lo)));
                              });
}

}  // namespace headrace::streaming
