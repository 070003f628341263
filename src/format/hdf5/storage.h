#pragma once

#include <optional>
#include <vector>

#include "base/box.h"
#include "format/hdf5/filters.h"
#include "format/hdf5/source.h"
#include "format/locator.h"

namespace headrace::hdf5 {

// How a dataset is stored. If its elements are themselves arrays, their axes follow the dataset's
// own axes, and a chunk always spans them whole.
struct Storage {
  // The part of this chunk that lies within the stored dataset. It may be empty, since NetCDF can
  // show a variable as longer than it is stored.
  Box box_of(std::int64_t number) const {
    const Dims position = unravel(number, grid.objects_along);
    Box box = Box::of(shape);
    box.clip({each_axis(grid.rank(), [&](int a) { return position[a] * grid.chunks[a]; }),
              each_axis(grid.rank(), [&](int a) { return (position[a] + 1) * grid.chunks[a]; })});
    return box;
  }
  // The size of a whole chunk of stored values, before any filter.
  std::size_t stored_chunk_size() const { return grid.chunks.product() * stored_size; }

  Source source;
  int own_rank = 0;  // Without the axes of the elements.
  Dims shape = {};  // As stored.
  Grid grid = {};
  DataType type = {};
  std::size_t stored_size = 0;  // Of one value.
  // Converts stored values to ours. Null if they need no converting, or at most a byte swap, or if
  // only libhdf5 can convert them.
  CodecPointer values = {};
  std::vector<Filter> filters = {};
  bool edges_unfiltered = false;  // Whether chunks that overhang the edge skip all filters.
};

}  // namespace headrace::hdf5
