#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/dims.h"

namespace headrace {

// How an object's position in the grid becomes its key: "c/1/2", "1.2" and so on.
struct ChunkKeys {
  bool leading_c = true;
  char separator = '/';
  // Zarr v2 that names no separator, in a store that gave no hint: both must be tried.
  bool separator_unknown = false;
  bool reversed = false;  // The last axis comes first, as in N5.
  // Such as "A/1/0/", for an array that does not lie at the root of its store.
  std::string folder = {};

  std::string key(const Dims& position) const;
  // What all keys start with whose position starts with `leading`, which is not all of it.
  std::string prefix(const Dims& leading) const;
  // Empty for a key that names no object of a grid with these extents.
  std::optional<Dims> position(std::string_view key, const Dims& extents) const;
};

}  // namespace headrace
