// Arrays whose metadata the caller has, and answers for. The store is never asked for it.
#pragma once

#include <optional>
#include <string>

#include "headrace/array.h"

namespace headrace {

// How chunks are treated, where zarr-python's settings differ from our own rules.
struct ChunkRules {
  // Whether a chunk of only the fill value is stored. By default, only without a fill value.
  std::optional<bool> stores_empty_chunks = {};
  // A chunk or shard that is not in the store is ErrorKind::not_found.
  bool requires_objects = false;
  // A write that covers a chunk up to the array's edge makes what lies beyond that the fill value.
  bool clears_beyond_edge = false;
};

// Opens it for reading and writing. `document` is its zarr.json, .zarray or N5's attributes.json.
Array open_unwatched(const Location& location, const std::string& document,
                     const ChunkRules& rules = {});
// The same array as if it had this shape. Nothing is stored.
Array with_assumed_shape(const Array& array, const Shape& shape);

}  // namespace headrace
