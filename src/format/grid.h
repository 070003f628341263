#pragma once

#include <cstdint>

#include "base/dims.h"

namespace headrace {

// How an array is cut into chunks, and its chunks gathered into stored objects. Objects are
// numbered in C order; a chunk's slot is its place in its object.
struct Grid {
  Grid() = default;
  // `order` lists a chunk's axes as stored, slowest first, and `slot_order` a shard's. Throws
  // ErrorKind::invalid_argument for extents that do not fit together or are too large.
  Grid(const Shape& array_shape, const Shape& chunk_shape, const Shape& shard_shape,
       const Dims& order, const Dims& slot_order, std::size_t value_size);

  int rank() const { return shape.rank(); }
  std::int64_t slots() const { return slots_along.product(); }
  std::int64_t object_of(const Dims& chunk) const;
  std::int64_t slot_of(const Dims& chunk) const;

  // How much of the object with this number lies within the array.
  Dims extents_within(std::int64_t object) const;

  // The same grid for an array of another shape.
  Grid with_shape(const Shape& other) const;

  // Adds an axis of extent one, which changes no number and no byte. So a job sees both of its
  // arrays with the same rank, and a scalar as an array of one value.
  void insert_axis(int axis);

  Dims shape;
  Dims chunks;
  Dims shards;       // Equal to `chunks` where every chunk is its own object.
  Dims strides;      // Within a chunk, in values.
  Dims slots_along;  // Chunks in an object, along each axis.
  Dims slot_strides;
  Dims objects_along;
  Dims object_strides;
};

// Throws ErrorKind::invalid_argument unless an array can have this shape.
void check_shape(const Shape& shape, std::size_t value_size);

}  // namespace headrace
