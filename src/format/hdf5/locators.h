// Each of these sets an array's `grid`, `codecs` and `locator`, given Storage::grid.
#pragma once

#include "format/hdf5/storage.h"

namespace headrace::hdf5 {

// The dataset's own chunks, decoded by our codecs or by the library.
void lay_out_chunks(Storage storage, bool by_library, Metadata& metadata);
// Bands of a contiguous dataset whose values need a codec. Without an offset, all are absent.
void lay_out_bands(Storage storage, std::optional<std::uint64_t> offset, Metadata& metadata);
// Any boxes, which the library reads as best it can, in `memory` bytes.
void lay_out_pieces(Storage storage, std::size_t memory, Metadata& metadata);

}  // namespace headrace::hdf5
