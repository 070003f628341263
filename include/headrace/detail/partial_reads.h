#pragma once

#include "headrace/array.h"

namespace headrace {

// Whether a read of part of a chunk fetches and decodes only that part, as with raw or blosc
// chunks without a checksum. If so, several tasks can share a huge chunk at no extra cost.
bool supports_partial_chunk_reads(const Array& array);

}  // namespace headrace
