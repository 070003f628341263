#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/view.h"

namespace headrace {

// How to choose the shape of chunks or of shards.
struct Blocking {
  enum class Rule {
    keep,       // As in the source; without one, the default.
    automatic,  // Chunks near 1 MiB; shards of a few hundred MiB.
    none,       // No shards; for chunks, one that holds the whole array.
    given,
  };

  Blocking(Rule how = Rule::keep) : rule(how) {}
  Blocking(Shape extents) : rule(Rule::given), shape(std::move(extents)) {}
  // Reads "keep", "auto", "none", a shape such as "64,64,64", or "z=64,y=64,x=64". One bare number,
  // such as "64", is for all axes.
  static Blocking parse(std::string_view text);

  Rule rule;
  Shape shape;  // An extent of -1 takes the whole axis.
  // Empty, or the name of the axis that each extent in `shape` is for. "*" stands for all others.
  std::vector<std::string> axes;
};

// How a new array is stored.
struct Layout {
  // "zarr3", "zarr2", "n5" or "npy". Empty follows the destination's name.
  std::string format = {};
  Blocking chunks = {};  // The unit of compression.
  Blocking shards = {};  // The unit of storage, a multiple of the chunks.
  // "keep", NAME[:LEVEL] such as "none" or "blosc-zstd:5", or the format's own JSON.
  std::string codec = "keep";
  // Adds crc32c where a Zarr v3 array is compressed by default or by NAME[:LEVEL].
  bool checksum = true;
};

}  // namespace headrace
