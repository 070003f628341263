#include "stream/frame_layout.h"

#include <fmt/ranges.h>

#include "base/strings.h"

namespace headrace::streaming {
namespace {

// Makes the growing axis as long as it can be while byte offsets stay well within 63 bits.
Metadata with_unbounded_axis(Metadata metadata, std::optional<int> axis, std::size_t arrays) {
  if (!axis) return metadata;
  Dims shape = metadata.grid.shape;
  shape[*axis] = 1;
  const auto step_size = shape.product() * static_cast<std::int64_t>(metadata.type.size);
  shape[*axis] = std::max<std::int64_t>(
      (std::int64_t{1} << 60) / step_size / static_cast<std::int64_t>(arrays), 1);
  metadata.grid = metadata.grid.with_shape(shape.to_shape());
  return metadata;
}

// The result's keys and dimension names are meaningless.
Metadata in_order_of_acquisition(Metadata metadata, const AxisOrder& order, std::size_t arrays) {
  Grid& grid = metadata.grid;
  for (Dims* dims : {&grid.chunks, &grid.shards, &grid.slots_along, &grid.slot_strides})
    *dims = order.from_stored(*dims, 1);
  grid.strides = order.from_stored(grid.strides, grid.chunks.product());
  grid.shape = order.from_stored(grid.shape, static_cast<std::int64_t>(arrays));
  grid = grid.with_shape(grid.shape.to_shape());
  metadata.order = slowest_first(grid.strides);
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

AxisOrder::AxisOrder(const Acquisition& acquisition, const DimensionNames& stored_dims)
    : stored_axes(c_order(static_cast<int>(stored_dims.size()))) {
  const std::vector<std::string>& dims = acquisition.dims;
  const bool has_positions = !acquisition.positions.empty();
  const auto refuse = [&] {
    fail(ErrorKind::invalid_argument, "frames with {} do not fit its axes{}",
         counted_axes(acquisition.frame_axes),
         dims.empty()
             ? ""
             : fmt::format(" in the order {:.200}", fmt::to_string(fmt::join(dims, ", "))));
  };
  Dims all = stored_axes;
  if (has_positions && (acquisition.positions.size() > 1 || dims.size() > stored_dims.size())) {
    if (all.rank() == kMaxRank) refuse();
    all.insert(0, kPosition);
  }
  if (!dims.empty()) {
    if (std::ssize(dims) != all.rank()) refuse();
    stored_axes = each_axis(all.rank(), [&](int axis) -> std::int64_t {
      if (has_positions && dims[axis] == kPositionAxis) return kPosition;
      return std::ranges::find(stored_dims, dims[axis]) - stored_dims.begin();
    });
  }
  leading_axes = stored_axes.rank() - acquisition.frame_axes;
  if (!std::ranges::is_permutation(stored_axes, all) || leading_axes < 1) refuse();
  std::int64_t* const frame = stored_axes.begin() + leading_axes;
  given_axes = c_order(acquisition.frame_axes);
  std::ranges::sort(given_axes, {}, [&](std::int64_t axis) { return frame[axis]; });
  std::sort(frame, stored_axes.end());
  if (std::find(frame, stored_axes.end(), kPosition) != stored_axes.end()) refuse();
  if (acquisition.grows && stored_axes[0] != kPosition) growing_axis = stored_axes[0];
}

Dims AxisOrder::from_stored(const Dims& stored, std::int64_t for_position) const {
  return each_axis(stored_axes.rank(), [&](int axis) {
    const auto from = static_cast<int>(stored_axes[axis]);
    return from == kPosition ? for_position : stored[from];
  });
}

Dims AxisOrder::to_stored(const Dims& dims) const {
  Dims stored(dims.rank() - static_cast<int>(std::ranges::count(stored_axes, kPosition)), 0);
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (stored_axes[axis] != kPosition) stored[static_cast<int>(stored_axes[axis])] = dims[axis];
  }
  return stored;
}

FrameLayout::FrameLayout(LevelArrays level_arrays, const Metadata& stored_metadata,
                         AxisOrder axis_order)
    : arrays(std::move(level_arrays)),
      order(std::move(axis_order)),
      store(&arrays[0]),
      stored(with_unbounded_axis(stored_metadata, order.growing_axis, arrays.size())),
      metadata(in_order_of_acquisition(stored, order, arrays.size())),
      region(*store, metadata),
      leading_axes(order.leading_axes),
      frame_strides(leading_strides(grid().shape, leading_axes)),
      frames_per_step(frame_strides[0]),
      frame_size(grid().shape.product() / max_frames() * metadata.type.size),
      layers(grid().shape, leading_axes, grid().chunks),
      object_rows(grid().shape, leading_axes, grid().shards) {}

Shape FrameLayout::given_frame_shape() const {
  Shape shape(order.given_axes.rank());
  for (int axis = 0; axis < order.given_axes.rank(); ++axis)
    shape[order.given_axes[axis]] = grid().shape[leading_axes + axis];
  return shape;
}

ObjectAddress FrameLayout::locate(const Dims& object) const {
  const auto array = static_cast<std::size_t>(
      dot(object, order.from_stored(Dims(stored.grid.rank(), 0), /*for_position=*/1)));
  const std::string key = stored.keys.key(order.to_stored(object));
  return {.array = array, .key = key, .root_key = arrays.key_prefix(array) + key};
}

std::optional<Dims> FrameLayout::object_at(std::size_t array, std::string_view key) const {
  const auto position = stored.keys.position(key, stored.grid.objects_along);
  if (!position) return std::nullopt;
  return order.from_stored(*position, static_cast<std::int64_t>(array));
}

ObjectPointer FrameLayout::open_stored(const Dims& object, Call& call) const {
  const std::int64_t number = dot(order.to_stored(object), stored.grid.object_strides);
  return open_object(arrays[locate(object).array], stored, number, {}, call);
}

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
