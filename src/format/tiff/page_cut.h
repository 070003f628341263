#pragma once

#include "format/locator.h"
#include "format/tiff/composite_chunk.h"

namespace headrace::tiff {

// A page that is ready to be read.
struct OpenPage {
  PinnedFile file;
  Page page;
  CodecPointer codec;
};

// How every plane of an array is cut into chunks, which the first page decides: into its tiles, or
// into bands of its strips. A plane's chunks are numbered as its segments are.
class PageCut {
 public:
  // Where the segment with this number lies.
  using Table = FunctionRef<ByteRange(std::int64_t)>;

  // `metadata` has the type, byte order and fill.
  PageCut(const Page& first, const Metadata& metadata);

  const Extents& cell() const { return cell_; }
  std::int64_t chunks() const { return first_.pixels.layers() * along_[0] * along_[1] * along_[2]; }
  const Chain& codecs() const { return codecs_; }
  // Such as "tile 3" or "rows 0 to 127".
  std::string name(std::int64_t chunk) const;

  // Refuses a page that cannot be a plane of this array.
  OpenPage admit(File& file, std::uint64_t directory) const;
  // Zero if none of its segments is stored. Otherwise their size, or one if that is zero.
  std::uint64_t stored_size(const Page& page, std::int64_t chunk, Table table) const;
  // It leaves StoredObject::extents, which are in the array's axes, to the caller: they are
  // needed if the codecs' size is less than a whole chunk's.
  StoredObject open(const OpenPage& open, std::int64_t chunk, Table table,
                    const OpenOptions& options, Call& call) const;

 private:
  struct Place {
    std::int64_t layer = 0;
    Extents corner = {};
    Extents extents = {};  // Within the image.
  };

  Place place_of(std::int64_t chunk) const;
  // The segments that the place touches, with their ranges in the file.
  std::vector<CompositeChunk::Part> parts_of(const Page& page, const Place& place,
                                             Table table) const;
  CompositeChunk composite_of(const Page& page, CodecPointer codec, const Extents& extents) const;
  std::size_t size_of(const Extents& extents) const;

  Page first_;
  bool swapped_;
  std::vector<std::byte> fill_;  // In the order of the decoded values.
  Extents cell_;
  Extents along_ = {};
  CodecPointer first_codec_;
  Chain codecs_;
};

}  // namespace headrace::tiff
