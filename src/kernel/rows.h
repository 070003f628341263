// Vectorised loops over rows of adjacent values, for the best instructions that the CPU has.
#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace {

inline constexpr std::int64_t kCacheLine = 64;

// `count` rows on each side of a copy. The strides between rows are in bytes.
struct Rows {
  std::int64_t count;
  std::int64_t length;  // Values in each.
  std::int64_t to_stride;
  std::int64_t from_stride;
  // The distance from this call's first row to the next call's, on the side that is not split into
  // byte planes. It only guides the prefetching.
  std::int64_t call_stride = 0;
};

// The values are single bytes.
void copy_rows(std::byte* to, const std::byte* from, const Rows& rows);

// Reverses the byte order. Here and below, `size` is the bytes in a value: 2, 4 or 8.
void swap_rows(std::byte* to, const std::byte* from, const Rows& rows, std::size_t size);
// Byte k of each value goes to plane k, starting at planes[k] + offset.
void split_rows(std::byte* const* planes, std::int64_t offset, const std::byte* from,
                const Rows& rows, std::size_t size);
// The inverse of split_rows().
void join_rows(std::byte* to, const std::byte* const* planes, std::int64_t offset, const Rows& rows,
               std::size_t size);

}  // namespace headrace
