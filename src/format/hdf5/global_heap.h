// The global heap, which holds variable-length strings. A dataset holds only their heap IDs. We
// read the heap ourselves, so that strings work with filters that libhdf5 lacks, and need neither
// its mutex nor memory that we do not count.
#pragma once

#include <vector>

#include "codec/codec.h"
#include "format/hdf5/library.h"
#include "store/pinned_file.h"

namespace headrace::hdf5 {

// Loads a little-endian address or length of `size` bytes.
std::uint64_t load_number(const std::byte* from, std::size_t size);

// The index of one collection, which is a block of the global heap.
class HeapCollection {
 public:
  static constexpr std::string_view kSignature = "GCOL\1";

  // Throws ErrorKind::damaged with a message that does not name the file.
  HeapCollection(PagedReader& reader, std::uint64_t start, std::size_t length_size, Call& call);

  // Where in the file an object lies. Empty if there is none with this number.
  ByteRange find(std::size_t number) const {
    return number < objects_.size() ? objects_[number] : ByteRange();
  }

 private:
  std::vector<ByteRange> objects_;
};

// Decodes a chunk of heap IDs to values of `type`, which is strings or bytes.
CodecPointer heap_strings_codec(PinnedFile file, const Addressing& addressing, DataType type);

// Throws ErrorKind::damaged if `type` is strings and this is not UTF-8.
void check_string(std::string_view value, const DataType& type);

}  // namespace headrace::hdf5
