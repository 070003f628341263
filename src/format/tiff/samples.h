// Loops over the samples of one row.
#pragma once

#include "format/tiff/page.h"

namespace headrace::tiff {

// From a decompressed row to values in the machine's order. Predictor 3 needs a row of `scratch`.
void decode_row(const Page& page, const std::byte* in, MutableBytes out, MutableBytes scratch);

// Within each byte.
void reverse_bits(Bytes in, MutableBytes out);
// Reverses the bytes within each run of `size` bytes.
void swap_bytes(MutableBytes bytes, std::size_t size);

}  // namespace headrace::tiff
