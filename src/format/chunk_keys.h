#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/dims.h"

namespace headrace {

// Converts between an object's position in the grid and its store key, such as "c/1/2" or "1.2".
struct ChunkKeys {
  bool leading_c = true;
  char separator = '/';
  // Set for a Zarr v2 array that states no separator, if its store gave no hint either. Readers
  // must then try both.
  bool separator_unknown = false;
  bool reversed = false;  // The last axis comes first, as in N5.
  // A prefix such as "A/1/0/", for an array that does not lie at the root of its store.
  std::string folder = {};

  std::string key(const Dims& position) const;
  // A prefix of the keys of all objects whose position starts with `leading`, which must have fewer
  // indices than a whole position.
  std::string prefix(const Dims& leading) const;
  // The inverse of key(). Returns nothing if the key names no object of a grid with these extents.
  std::optional<Dims> position(std::string_view key, const Dims& extents) const;
};

}  // namespace headrace
