#pragma once

#include <cstddef>
#include <vector>

#include "codec/codec.h"

namespace headrace {

// Where the bytes of a value lie in storage, which may have padding and either byte order.
class RecordLayout {
 public:
  // All of `type`, packed and big-endian.
  static RecordLayout big_endian(const DataType& type);

  // These add to the end. `swap_size` is one for bytes that keep their order.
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

  // In memory, each follows the one before.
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
