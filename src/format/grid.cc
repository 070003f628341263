#include "format/grid.h"

#include "base/bytes.h"
#include "base/strings.h"
#include "headrace/text.h"

namespace headrace {
namespace {

// These limits keep sums and round-ups of offsets within 64 bits.
constexpr double kMaxExtent = 0x1p60;
constexpr double kMaxArraySize = 0x1p63;
constexpr double kMaxChunkSize = 0x1p40;
constexpr double kMaxSlots = 0x1p24;  // An index of 256 MiB.

template <typename Extents>
double volume(const Extents& extents) {
  double product = 1;
  for (const std::int64_t extent : extents)
    product *= static_cast<double>(std::max<std::int64_t>(extent, 1));
  return product;
}

void check_extents(const Shape& extents, const Shape& shape, std::string_view what) {
  if (extents.size() != shape.size()) {
    fail(ErrorKind::invalid_argument, "the {} {} have {}, but the shape {} has {}", what,
         format_shape(extents), counted_axes(extents.size()), format_shape(shape), shape.size());
  }
  for (const std::int64_t extent : extents) {
    if (extent < 1 || static_cast<double>(extent) > kMaxExtent) {
      fail(ErrorKind::invalid_argument, "the {} {} must be between 1 and 2^60 on every axis", what,
           format_shape(extents));
    }
  }
}

}  // namespace

void check_shape(const Shape& shape, std::size_t value_size) {
  if (shape.size() > kMaxRank) {
    fail(ErrorKind::invalid_argument, "the shape has {} axes, and at most {} are supported",
         shape.size(), kMaxRank);
  }
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      fail(ErrorKind::invalid_argument, "the shape {} has a negative extent", format_shape(shape));
    }
    if (static_cast<double>(extent) > kMaxExtent ||
        volume(shape) * static_cast<double>(value_size) >= kMaxArraySize) {
      fail(ErrorKind::invalid_argument, "the shape {} is too large: an array must be under 8 EiB",
           format_shape(shape));
    }
  }
}

Grid::Grid(const Shape& array_shape, const Shape& chunk_shape, const Shape& shard_shape,
           const Dims& order, const Dims& slot_order, std::size_t value_size) {
  check_shape(array_shape, value_size);
  check_extents(chunk_shape, array_shape, "chunks");
  check_extents(shard_shape, array_shape, "shards");
  shape = Dims(array_shape);
  chunks = Dims(chunk_shape);
  shards = Dims(shard_shape);
  for (int axis = 0; axis < rank(); ++axis) {
    if (shards[axis] % chunks[axis] != 0) {
      fail(ErrorKind::invalid_argument,
           "the shards {} are not a multiple of the chunks {}: see axis {}",
           format_shape(shard_shape), format_shape(chunk_shape), axis);
    }
  }
  slots_along = each_axis(rank(), [&](int axis) { return shards[axis] / chunks[axis]; });
  if (volume(chunks) * static_cast<double>(value_size) > kMaxChunkSize) {
    fail(ErrorKind::invalid_argument, "the chunks {} are too large: one must be at most 1 TiB",
         format_shape(chunk_shape));
  }
  if (volume(slots_along) > kMaxSlots) {
    fail(ErrorKind::invalid_argument, "the shards {} hold more than 2^24 chunks of {} each",
         format_shape(shard_shape), format_shape(chunk_shape));
  }
  objects_along = each_axis(rank(), [&](int axis) { return ceil_div(shape[axis], shards[axis]); });
  strides = dense_strides(chunks, order);
  slot_strides = dense_strides(slots_along, slot_order);
  object_strides = c_strides(objects_along);
}

std::int64_t Grid::object_of(const Dims& chunk) const {
  std::int64_t number = 0;
  for (int axis = 0; axis < rank(); ++axis) {
    const std::int64_t along = slots_along[axis];
    number += (along == 1 ? chunk[axis] : chunk[axis] / along) * object_strides[axis];
  }
  return number;
}

std::int64_t Grid::slot_of(const Dims& chunk) const {
  std::int64_t slot = 0;
  for (int axis = 0; axis < rank(); ++axis) {
    if (slots_along[axis] > 1) slot += chunk[axis] % slots_along[axis] * slot_strides[axis];
  }
  return slot;
}

Box Grid::box_of(const Dims& chunk) const {
  const Dims lo = each_axis(rank(), [&](int axis) { return chunk[axis] * chunks[axis]; });
  return {lo, each_axis(rank(), [&](int axis) {
            return lo[axis] + std::min(chunks[axis], shape[axis] - lo[axis]);
          })};
}

Dims Grid::extents_within(std::int64_t object) const {
  const Dims at = unravel(object, objects_along);
  return each_axis(rank(),
                   [&](int a) { return std::min(shards[a], shape[a] - at[a] * shards[a]); });
}

Grid Grid::with_shape(const Shape& other) const {
  Grid grid = *this;
  grid.shape = Dims(other);
  grid.objects_along = each_axis(rank(), [&](int a) { return ceil_div(other[a], shards[a]); });
  grid.object_strides = c_strides(grid.objects_along);
  return grid;
}

void Grid::insert_axis(int axis) {
  for (Dims* dims : {&shape, &chunks, &shards, &strides, &slots_along, &slot_strides,
                     &objects_along, &object_strides}) {
    dims->insert(axis, 1);
  }
}

}  // namespace headrace
