// One lz4 block, which says nothing of its own size, and the stream that Java makes of many.
#pragma once

#include <optional>

#include "codec/codec.h"

namespace headrace {

// Zero if `out` is too small.
std::size_t encode_lz4_block(Bytes in, MutableBytes out, int acceleration);
// Empty if the block is malformed or `out` is too small; the library does not say which.
std::optional<std::size_t> decode_lz4_block(Bytes in, MutableBytes out);
// What the block decodes to, found without decoding it. Throws if it is malformed.
std::uint64_t lz4_block_size(Bytes in);

// Java's LZ4BlockOutputStream: pieces of at most `piece_size`, each with a header and a checksum,
// and an empty one to end them.
bool starts_lz4_stream(Bytes in);
std::size_t lz4_stream_overhead(std::size_t size, std::size_t piece_size);
std::size_t encode_lz4_stream(Bytes in, std::size_t piece_size, MutableBytes out);
Bytes decode_lz4_stream(Bytes in, std::size_t capacity, Workspace::Use use, Workspace& workspace);

}  // namespace headrace
