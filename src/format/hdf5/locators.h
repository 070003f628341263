// How a dataset becomes the chunks that the engine reads. There are three ways, each with a
// Locator:
// - A chunked dataset keeps its own chunks. libhdf5 only finds them, unless it must also decode
//   them.
// - A contiguous dataset whose values need converting is read in bands. If they need none, it goes
//   through lay_out_contiguous() instead.
// - Any other dataset, such as a compact or a virtual one, is read by libhdf5, a box at a time.
#pragma once

#include <optional>
#include <vector>

#include "base/box.h"
#include "format/hdf5/filters.h"
#include "format/hdf5/object_ref.h"
#include "format/hdf5/plugins.h"
#include "format/locator.h"

namespace headrace::hdf5 {

// How a dataset is stored. If its elements are themselves arrays, their axes follow the dataset's
// own axes, and a chunk always spans them whole.
struct DatasetStorage {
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

  ObjectRef ref;
  int own_rank = 0;  // Without the axes of the elements.
  Dims shape = {};   // As stored.
  Grid grid = {};
  DataType type = {};
  std::size_t stored_size = 0;  // Of one value.
  // Converts stored values to ours. Null if they need no converting, or at most a byte swap, or if
  // only libhdf5 can convert them.
  CodecPointer value_codec = {};
  std::vector<Filter> filters = {};
  bool edges_unfiltered = false;  // Whether chunks that overhang the edge skip all filters.
  LibraryNeeds library = {};      // Set only if libhdf5 reads the values.
};

// These three set `grid`, `codecs` and `locator` in `metadata`, from DatasetStorage::grid.
//
// Reads the dataset's own chunks, which our codecs decode unless `by_library` is set.
void lay_out_chunks(DatasetStorage storage, bool by_library, Metadata& metadata);
// Reads a contiguous dataset in bands. Without an offset, every band is absent.
void lay_out_bands(DatasetStorage storage, std::optional<std::uint64_t> offset, Metadata& metadata);
// Has libhdf5 read each box of the grid. `memory` is what it needs for that.
void lay_out_library_boxes(DatasetStorage storage, std::size_t memory, Metadata& metadata);

// The memory that libhdf5 takes while it reads from chunks of this size.
std::size_t library_read_memory(std::size_t stored_chunk_size);

}  // namespace headrace::hdf5
