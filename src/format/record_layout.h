#pragma once

#include <cstddef>
#include <vector>

#include "codec/codec.h"

namespace headrace {

// Converts between a record as it is stored, which may have padding and fields of either byte
// order, and its packed form in memory.
class RecordLayout {
 public:
  // The layout of `type` when it is packed and all of its fields are big-endian.
  static RecordLayout big_endian(const DataType& type);

  // These three append to the layout. `swap_size` is the size of the units whose bytes are
  // reversed, or one for bytes that keep their order.
  void add(std::size_t size, std::size_t swap_size);
  void add(const RecordLayout& field, std::size_t count);
  void add_padding(std::size_t size);

  std::size_t stored_size() const { return stored_size_; }
  // Null if values are stored as they are in memory.
  CodecPointer codec() const;

  // Both take any whole number of values. Padding is stored as zeros.
  void to_memory(Bytes stored, MutableBytes packed) const;
  void to_storage(Bytes packed, MutableBytes stored) const;

 private:
  class Repacker;

  // Adjacent stored bytes with one swap size. In memory, the runs follow each other without gaps.
  struct Run {
    std::size_t stored_offset;
    std::size_t size;
    std::size_t swap_size;
  };

  std::vector<Run> runs_;
  std::size_t stored_size_ = 0;
  std::size_t packed_size_ = 0;
};

}  // namespace headrace
