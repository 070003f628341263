// The compressions that libtiff decodes for us: CCITT, JPEG, WebP and LERC.
#pragma once

#include "codec/codec.h"
#include "codec/tiff/page_layout.h"

namespace headrace::tiff {

// Whether libtiff was built with the compression that has this code.
bool libtiff_supports(std::uint64_t compression);

// Decompresses a segment's rows. YCbCr JPEG is converted to RGB. Each segment is presented to
// libtiff as a file of its own, so workers share nothing and a damaged segment leaves no state
// behind.
CodecPointer libtiff_codec(const PageLayout& page);

}  // namespace headrace::tiff
