#pragma once

#include <optional>
#include <vector>

#include "base/box.h"
#include "format/hdf5/filters.h"
#include "format/hdf5/source.h"
#include "format/locator.h"

namespace headrace::hdf5 {

// What the locators know of a dataset. The array's axes are the dataset's own, then those of its
// elements if they are arrays; chunks never cut those.
struct Storage {
  // The part of this chunk that the dataset has. Empty where NetCDF shows it longer than it is.
  Box box_of(std::int64_t number) const {
    const Dims position = unravel(number, grid.objects_along);
    Box box = Box::of(shape);
    box.clip({each_axis(grid.rank(), [&](int a) { return position[a] * grid.chunks[a]; }),
              each_axis(grid.rank(), [&](int a) { return (position[a] + 1) * grid.chunks[a]; })});
    return box;
  }
  // Of a whole chunk in the file, before its filters.
  std::size_t stored_chunk_size() const { return grid.chunks.product() * stored_size; }

  Source source;
  int own_rank = 0;
  Dims shape = {};  // As stored.
  Grid grid = {};
  DataType type = {};
  std::size_t stored_size = 0;  // Of one value.
  CodecPointer values = {};     // From stored values to ours, if they differ and we can do it.
  std::vector<Filter> filters = {};
  bool edges_unfiltered = false;
};

}  // namespace headrace::hdf5
