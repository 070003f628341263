#pragma once

#include "codec/codec.h"
#include "format/tiff/page.h"

namespace headrace::tiff {

// How a page is encoded, given its pixels and segments. Refuses what segment_codec() cannot undo.
Coding read_coding(File& file, const Directory& directory, const Page& page);

// Decodes any whole number of a segment's rows to values, which are big-endian if `swapped`.
CodecPointer segment_codec(const Page& page, bool swapped);

}  // namespace headrace::tiff
