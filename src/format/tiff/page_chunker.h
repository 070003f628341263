#pragma once

#include "codec/tiff/composite_chunk.h"
#include "format/locator.h"

namespace headrace::tiff {

// A page that is ready to be read, with the codec for its segments.
struct OpenPage {
  PinnedFile file;
  Page page;
  CodecPointer codec;
};

// Divides the planes of an array into chunks, and maps each chunk to the segments of its page.
//
// Invariants:
// - The array's first page decides the chunks of every plane. A tiled page gives a chunk for each
//   tile. A page of strips gives bands of rows: whole strips if they are compressed, and any rows
//   if not.
// - A plane's chunks are numbered like segments: by layer, then by depth, row and column.
// - Every page must have the first page's extents, samples and type, but may differ in its segment
//   shape, compression and byte order. Its values are decoded to the first page's byte order if
//   that needs no converting, and otherwise to the machine's: see Metadata::swapped.
// - open() takes the cheapest way that applies. Uncompressed strips are read as just the chunk's
//   own rows. A chunk that is exactly one segment is decoded directly. Any other chunk is a
//   CompositeChunk.
// - A chunk is absent only if none of its segments is stored. In any other chunk, such a segment
//   reads as fill.
class PageChunker {
 public:
  // Returns the byte range of the page's segment with this number.
  using Table = FunctionRef<ByteRange(std::int64_t)>;

  // `metadata` must have its byte order and fill value set.
  PageChunker(const Page& first, const Metadata& metadata);

  // The extents of a whole chunk, the number of chunks in a plane, and the value for
  // Metadata::codecs.
  const Extents& chunk_extents() const { return chunk_extents_; }
  std::int64_t chunks() const { return first_.pixels.layers() * along_[0] * along_[1] * along_[2]; }
  const Chain& codecs() const { return codecs_; }
  // Names a chunk in messages, such as "tile 3" or "rows 0 to 127".
  std::string name(std::int64_t chunk) const;

  // Reads the page with this directory, and throws if it cannot be a plane of this array.
  OpenPage open_page(File& file, std::uint64_t directory) const;
  // Returns zero for an absent chunk. Otherwise the stored size of the segments that start in the
  // chunk, but at least one.
  std::uint64_t stored_size(const Page& page, std::int64_t chunk, Table table) const;
  // As Locator::open(), except that it does not set StoredObject::extents, which are in the array's
  // axes. The caller must set them if the codecs decode to less than a whole chunk.
  StoredObject open(const OpenPage& open, std::int64_t chunk, Table table,
                    const OpenOptions& options, Call& call) const;

 private:
  // Where a chunk lies in its plane.
  struct ChunkBox {
    std::int64_t layer = 0;
    Extents corner = {};
    Extents extents = {};  // Clipped to the image.
  };

  ChunkBox box_of(std::int64_t chunk) const;
  // Returns the segments that overlap the chunk, with their byte ranges in the file.
  std::vector<CompositeChunk::Part> parts_of(const Page& page, const ChunkBox& box,
                                             Table table) const;
  CompositeChunk composite_of(const Page& page, CodecPointer codec, const Extents& extents) const;
  std::size_t size_of(const Extents& extents) const;

  Page first_;
  bool swapped_;
  std::vector<std::byte> fill_;  // In the byte order of the decoded values.
  Extents chunk_extents_;
  Extents along_ = {};  // Chunks along each axis of one layer.
  CodecPointer first_codec_;
  Chain codecs_;
};

}  // namespace headrace::tiff
