// The factory of each codec, for registry.cc. Other code gets its codecs from make_codec(). A
// `configuration` is the codec's JSON object in the array's metadata.
#pragma once

#include <cstddef>
#include <string_view>

#include "codec/codec.h"

namespace headrace {

// Compressors.

// `value_size` is the default for the setting "typesize".
CodecPointer blosc_codec(const Json& configuration, std::size_t value_size);
CodecPointer bz2_codec(const Json& configuration);
// Each writes its own wrapper and reads either, since programs mix up the two names.
CodecPointer gzip_codec(const Json& configuration);
CodecPointer zlib_codec(const Json& configuration);
// Writes an .xz stream, an older .lzma one or a raw one. If it is set to one of the first two, it
// reads either.
CodecPointer lzma_codec(const Json& configuration);
CodecPointer zstd_codec(const Json& configuration);

// numcodecs' lz4: the decoded size, then one block.
CodecPointer lz4_codec(const Json& configuration);
// Just the block.
CodecPointer bare_lz4_codec();
// N5's lz4, as Java writes it. Under that name z5 writes a bare block, and zarr-python numcodecs'
// form.
CodecPointer lz4_block_stream_codec(const Json& configuration);
// The format of .lz4 files, which imagecodecs calls lz4f.
CodecPointer lz4_frame_codec();

// Shuffles and checksums.

// Stores the first byte of every element, then the second, and so on. Bytes after the last whole
// element stay where they are. `value_size` is the default for the setting "elementsize".
CodecPointer shuffle_codec(const Json& configuration, std::size_t value_size);
// crc32c, crc32, adler32, fletcher32 or jenkins_lookup3, each of which adds four bytes to a chunk.
// Null for any other name.
CodecPointer checksum_codec(std::string_view name, const Json& configuration);

// numcodecs' numeric filters, whose results match numcodecs' bit for bit. Each takes its input as
// the type that its settings name, or as `input` if they name none.

CodecPointer astype_codec(const Json& configuration, const ItemType& input);
CodecPointer bitround_codec(const Json& configuration, const ItemType& input);
CodecPointer delta_codec(const Json& configuration, const ItemType& input);
CodecPointer fixed_scale_offset_codec(const Json& configuration, const ItemType& input);
CodecPointer packbits_codec(const Json& configuration);
CodecPointer quantize_codec(const Json& configuration, const ItemType& input);

// Serialisers of strings.

// numcodecs' vlen-utf8 (`text`) or vlen-bytes: a count, then each string with its length in front.
CodecPointer vlen_codec(bool text, const DataType& type);
// numcodecs' json2, if every item is a string.
CodecPointer json_strings_codec(const Json& configuration, const DataType& type);

}  // namespace headrace
