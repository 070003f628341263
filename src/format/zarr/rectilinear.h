// A Zarr v3 array whose chunks differ in their extents, as the zarr-extensions registry defines it.
#pragma once

#include <memory>
#include <vector>

#include "base/json.h"
#include "format/metadata.h"

namespace headrace {

// The engine knows only regular grids. But the chunks of one shape have the same keys and bytes as
// in a regular array with that chunk shape, so view/rectilinear.cc joins parts of such arrays.
class RectilinearArray {
 public:
  // Consecutive chunks with the same extent along an axis.
  struct Run {
    std::int64_t extent = 1;
    std::int64_t first_chunk = 0;
    std::int64_t start = 0;  // These two are positions in the array.
    std::int64_t end = 0;
  };

  // Returns null unless the array's document names such a grid.
  static std::shared_ptr<const RectilinearArray> parse(const Json& document);

  // For each axis. They cover the array's shape exactly.
  const std::vector<std::vector<Run>>& runs() const { return runs_; }
  // The array as a regular one with its largest extents, which is only what a copy keeps.
  const Metadata& metadata() const { return metadata_; }
  // The regular array with these extents and as many objects. It has no attributes.
  Metadata with_extents(const Shape& extents) const;

 private:
  std::vector<std::vector<Run>> runs_;
  Metadata metadata_;
  std::string document_;  // Without the grid and the attributes.
};

}  // namespace headrace
