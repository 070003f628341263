#include "format/shard_index.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/strings.h"

namespace headrace {
namespace {

constexpr std::size_t kEntrySize = 2 * sizeof(std::uint64_t);
constexpr std::uint64_t kAbsent = ~std::uint64_t{0};

}  // namespace

ShardIndex::ShardIndex(const ShardFormat& format, std::int64_t slots)
    : format_(format), slots_(slots), bytes_(stored_size(format, slots), std::byte{0xff}) {}

std::size_t ShardIndex::stored_size(const ShardFormat& format, std::int64_t slots) {
  return slots * kEntrySize + (format.index_checksum ? sizeof(std::uint32_t) : 0);
}

std::optional<ByteRange> ShardIndex::find(std::int64_t slot) const {
  const std::byte* const entry = &bytes_[slot * kEntrySize];
  const ByteRange range = {in_stored_order(load<std::uint64_t>(entry)),
                           in_stored_order(load<std::uint64_t>(entry + kEntrySize / 2))};
  if (range.offset == kAbsent && range.size == kAbsent) return std::nullopt;
  return range;
}

void ShardIndex::set(std::int64_t slot, ByteRange range) {
  std::byte* const entry = &bytes_[slot * kEntrySize];
  store(entry, in_stored_order(range.offset));
  store(entry + kEntrySize / 2, in_stored_order(range.size));
}

void ShardIndex::erase(std::int64_t slot) { set(slot, {kAbsent, kAbsent}); }

void ShardIndex::check(std::uint64_t shard_size) const {
  if (shard_size < bytes_.size()) {
    fail(ErrorKind::damaged, "has {}, fewer than its shard index's {} (truncated upload?)",
         counted(shard_size, "byte"), bytes_.size());
  }
  if (format_.index_checksum &&
      load<std::uint32_t>(&bytes_[entries().size()]) != crc32c(entries())) {
    fail(ErrorKind::damaged, "the shard index fails its checksum (truncated upload?)");
  }
  const std::uint64_t start = format_.index_at_start ? bytes_.size() : 0;
  const std::uint64_t end = start + shard_size - bytes_.size();
  for (std::int64_t slot = 0; slot < slots_; ++slot) {
    const auto range = find(slot);
    if (range &&
        (range->offset < start || range->offset > end || range->size > end - range->offset)) {
      fail(ErrorKind::damaged, "the shard index puts chunk {} outside the shard's data", slot);
    }
  }
}

Bytes ShardIndex::seal() {
  if (format_.index_checksum) store(&bytes_[entries().size()], crc32c(entries()));
  return bytes_;
}

std::uint64_t ShardIndex::in_stored_order(std::uint64_t number) const {
  if (format_.index_swapped) std::ranges::reverse(std::as_writable_bytes(std::span(&number, 1)));
  return number;
}

Bytes ShardIndex::entries() const { return Bytes(bytes_).first(slots_ * kEntrySize); }

}  // namespace headrace
