#pragma once

#include "codec/codec.h"
#include "format/tiff/page.h"

namespace headrace::tiff {

// Reads how a page is encoded. The page's pixels, type and segment shape must be set. Throws for an
// encoding that segment_codec() cannot decode.
Coding read_coding(File& file, const Directory& directory, const Page& page);

// Decodes any whole number of a segment's rows to values, which are big-endian if `swapped`.
CodecPointer segment_codec(const Page& page, bool swapped);

}  // namespace headrace::tiff
