#pragma once

#include <cstdint>

#include "base/box.h"

namespace headrace {

// How an array is divided into chunks, and how its chunks are grouped into stored objects. An
// object is a shard, or a single chunk if the array has no shards. Objects are numbered in C order,
// and a chunk's slot is its number within its object.
struct Grid {
  Grid() = default;
  // `order` lists a chunk's axes as stored, slowest first. `slot_order` does the same for the
  // chunks in a shard's index. Throws ErrorKind::invalid_argument for extents that are inconsistent
  // or too large.
  Grid(const Shape& array_shape, const Shape& chunk_shape, const Shape& shard_shape,
       const Dims& order, const Dims& slot_order, std::size_t value_size);

  int rank() const { return shape.rank(); }
  std::int64_t slots() const { return slots_along.product(); }
  // For these three, `chunk` is a position in the whole array, counted in chunks.
  std::int64_t object_of(const Dims& chunk) const;
  std::int64_t slot_of(const Dims& chunk) const;
  Box box_of(const Dims& chunk) const;  // Clipped to the array's shape.

  // The extents of the object with this number, clipped to the array's shape.
  Dims extents_within(std::int64_t object) const;

  // The same grid for an array of another shape.
  Grid with_shape(const Shape& other) const;

  // Adds an axis of extent one, which changes no object number, slot or stored byte. A job uses it
  // to give both of its arrays the same rank, and to treat a scalar as an array of one value.
  void insert_axis(int axis);

  Dims shape;
  Dims chunks;
  Dims shards;       // Equal to `chunks` where every chunk is its own object.
  Dims strides;      // Within a chunk, in values.
  Dims slots_along;  // Chunks in an object, along each axis.
  Dims slot_strides;
  Dims objects_along;  // Objects in the array, along each axis.
  Dims object_strides;
};

// Throws ErrorKind::invalid_argument unless an array can have this shape.
void check_shape(const Shape& shape, std::size_t value_size);

}  // namespace headrace
