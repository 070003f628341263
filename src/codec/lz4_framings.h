// Programs wrap lz4 in four ways, and call them all lz4. Each of these codecs writes its own, and
// reads another where the bytes leave no doubt.
#pragma once

#include "codec/codec.h"

namespace headrace {

// numcodecs': the decoded size, then one block.
CodecPointer lz4_codec(const Json& configuration);
// Just the block.
CodecPointer bare_lz4_codec();
// N5's, as Java writes it. Under that name z5 writes a bare block, and zarr-python numcodecs' form.
CodecPointer lz4_block_stream_codec(const Json& configuration);

}  // namespace headrace
