#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "format/metadata.h"

namespace headrace {

// The index of a Zarr v3 shard: the byte range of each chunk. Not thread-safe for changes.
//
// Invariants:
// - It is held in its stored form, so that a large index is never in memory twice. That is an
//   offset and a size of 8 bytes each for every slot, and then a CRC-32C of those entries if the
//   format has one. An entry with all bits set is an absent chunk.
// - Offsets count from the start of the shard, also when the index lies there.
// - After check() has passed, every range lies within the shard and outside the index. Ranges may
//   overlap, leave gaps and come in any order.
// - set() and erase() do not update the checksum. seal() does.
class ShardIndex {
 public:
  // Makes an index in which every chunk is absent.
  ShardIndex(const ShardFormat& format, std::int64_t slots);

  static std::size_t stored_size(const ShardFormat& format, std::int64_t slots);

  std::optional<ByteRange> find(std::int64_t slot) const;
  void set(std::int64_t slot, ByteRange range);
  void erase(std::int64_t slot);

  // To load an index, read it into bytes() and then call check(), which throws ErrorKind::damaged
  // if it is not valid for a shard of this size.
  MutableBytes bytes() { return bytes_; }
  void check(std::uint64_t shard_size) const;
  // Updates the checksum, and returns the bytes to store.
  Bytes seal();

 private:
  std::uint64_t in_stored_order(std::uint64_t number) const;
  Bytes entries() const;

  ShardFormat format_;
  std::int64_t slots_;
  std::vector<std::byte> bytes_;
};

}  // namespace headrace
