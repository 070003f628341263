// How a dataset becomes the chunks that the engine reads. There are three ways, each with a
// Locator:
// - A chunked dataset keeps its own chunks. libhdf5 only finds them, unless it must also decode
//   them.
// - A contiguous dataset whose values need converting is read in bands. If they need none, it goes
//   through lay_out_contiguous() instead.
// - Any other dataset, such as a compact or a virtual one, is read by libhdf5, a box at a time.
#pragma once

#include "format/hdf5/storage.h"

namespace headrace::hdf5 {

// These three set `grid`, `codecs` and `locator` in `metadata`, from DatasetStorage::grid.
//
// Reads the dataset's own chunks, which our codecs decode unless `by_library` is set.
void lay_out_chunks(Storage storage, bool by_library, Metadata& metadata);
// Reads a contiguous dataset in bands. Without an offset, every band is absent.
void lay_out_bands(Storage storage, std::optional<std::uint64_t> offset, Metadata& metadata);
// Has libhdf5 read each box of the grid. `memory` is what it needs for that.
void lay_out_pieces(Storage storage, std::size_t memory, Metadata& metadata);

}  // namespace headrace::hdf5
