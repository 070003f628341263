#pragma once

#include <vector>

#include "store/pinned_file.h"

namespace headrace::hdf5 {

// Loads a little-endian address or length of `size` bytes.
std::uint64_t load_number(const std::byte* from, std::size_t size);

// The index of one collection, which is a block of the global heap.
class Collection {
 public:
  static constexpr std::string_view kSignature = "GCOL\1";

  // Throws ErrorKind::damaged with a message that does not name the file.
  Collection(PagedReader& reader, std::uint64_t start, std::size_t length_size, Call& call);

  // Where in the file an object lies. Empty if there is none with this number.
  ByteRange find(std::size_t number) const {
    return number < objects_.size() ? objects_[number] : ByteRange();
  }

 private:
  std::vector<ByteRange> objects_;
};

}  // namespace headrace::hdf5
