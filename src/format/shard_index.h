#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "format/metadata.h"

namespace headrace {

// Where each chunk lies in a shard. It is held as it is stored, so that it is never there twice.
class ShardIndex {
 public:
  // With every chunk absent.
  ShardIndex(const ShardFormat& format, std::int64_t slots);

  static std::size_t stored_size(const ShardFormat& format, std::int64_t slots);

  std::optional<ByteRange> find(std::int64_t slot) const;
  void set(std::int64_t slot, ByteRange range);
  void erase(std::int64_t slot);

  // To load one, read into bytes() and then call this. Throws ErrorKind::damaged.
  MutableBytes bytes() { return bytes_; }
  void check(std::uint64_t shard_size) const;
  // The bytes to store.
  Bytes seal();

 private:
  std::uint64_t in_stored_order(std::uint64_t number) const;
  Bytes entries() const;

  ShardFormat format_;
  std::int64_t slots_;
  std::vector<std::byte> bytes_;
};

}  // namespace headrace
