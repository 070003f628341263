#include "kernel/rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/rows.cc"
#include <hwy/foreach_target.h>
// These must come after foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Byte = std::uint8_t;

// Rows in a chunk are often 64 values long, so wider vectors would leave more to the scalar tail.
constexpr std::size_t kMaxVectorBytes = 32;
using ByteTag = hn::CappedTag<Byte, kMaxVectorBytes>;

const Byte* raw(const std::byte* bytes) { return reinterpret_cast<const Byte*>(bytes); }
Byte* raw(std::byte* bytes) { return reinterpret_cast<Byte*>(bytes); }

// Up to this many bytes, a run ends before the hardware starts to prefetch it.
constexpr std::int64_t kMaxShortRun = 16 * kCacheLine;

// The run may lie outside the buffer at `base`, where a pointer may not be computed.
HWY_INLINE void prefetch(const Byte* base, std::int64_t offset, std::int64_t size) {
  const auto start = std::bit_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(offset);
  for (std::int64_t at = 0; at < size; at += kCacheLine)
    hwy::Prefetch(std::bit_cast<const Byte*>(start + at));
  hwy::Prefetch(std::bit_cast<const Byte*>(start + size - 1));
}

// Prefetches short rows that lie far apart in a large array, which the hardware does not.
class RowPrefetcher {
 public:
  // `size` and `stride` are those of the rows that start at `first`, in bytes.
  RowPrefetcher(const Byte* first, std::int64_t size, std::int64_t stride, const Rows& rows)
      : first_(first),
        size_(size),
        stride_(stride),
        count_(rows.count),
        call_stride_(rows.call_stride),
        distance_(size <= kMaxShortRun && stride >= 2 * size
                      ? std::min({kBytesAhead / size, kMaxRowsAhead, count_})
                      : 0) {}

  HWY_INLINE void during(std::int64_t row) const {
    if (distance_ == 0) return;
    const std::int64_t ahead = row + distance_;
    prefetch(first_, ahead < count_ ? ahead * stride_ : call_stride_ + (ahead - count_) * stride_,
             size_);
  }

 private:
  // Far enough to hide the latency of memory.
  static constexpr std::int64_t kBytesAhead = 4096;
  static constexpr std::int64_t kMaxRowsAhead = 16;

  const Byte* first_;
  std::int64_t size_, stride_, count_, call_stride_, distance_;
};

// Calls run(tag) with the widest vectors that rows of this length fill. False if there are none.
template <typename Run>
HWY_INLINE bool with_vectors(std::int64_t length, const Run& run) {
  const auto attempt = [&](auto d) HWY_ATTR {
    if (length < static_cast<std::int64_t>(hn::Lanes(d))) return false;
    run(d);
    return true;
  };
  return attempt(ByteTag()) || attempt(hn::CappedTag<Byte, 16>()) ||
         attempt(hn::CappedTag<Byte, 8>()) || attempt(hn::CappedTag<Byte, 4>());
}

// One vector's worth of values.
template <std::size_t kSize, typename Tag>
HWY_INLINE void split_vector(Tag d, const std::array<Byte*, kSize>& planes, std::int64_t at,
                             const Byte* from) {
  hn::Vec<Tag> a, b, c, e;
  if constexpr (kSize == 2) {
    hn::LoadInterleaved2(d, from, a, b);
    hn::StoreU(a, d, planes[0] + at);
    hn::StoreU(b, d, planes[1] + at);
  } else if constexpr (kSize == 4) {
    hn::LoadInterleaved4(d, from, a, b, c, e);
    hn::StoreU(a, d, planes[0] + at);
    hn::StoreU(b, d, planes[1] + at);
    hn::StoreU(c, d, planes[2] + at);
    hn::StoreU(e, d, planes[3] + at);
  } else {
    // Four planes that alternate between bytes k and k + 4, then each of those in two.
    HWY_ALIGN std::array<std::array<Byte, 2 * kMaxVectorBytes>, 4> pairs;
    const std::array<Byte*, 4> half = {pairs[0].data(), pairs[1].data(), pairs[2].data(),
                                       pairs[3].data()};
    const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
    split_vector<4>(d, half, 0, from);
    split_vector<4>(d, half, lanes, from + 4 * lanes);
    for (std::size_t k = 0; k < 4; ++k) split_vector<2>(d, {planes[k], planes[k + 4]}, at, half[k]);
  }
}

template <std::size_t kSize, typename Tag>
HWY_INLINE void join_vector(Tag d, Byte* to, const std::array<const Byte*, kSize>& planes,
                            std::int64_t at) {
  if constexpr (kSize == 2) {
    hn::StoreInterleaved2(hn::LoadU(d, planes[0] + at), hn::LoadU(d, planes[1] + at), d, to);
  } else if constexpr (kSize == 4) {
    hn::StoreInterleaved4(hn::LoadU(d, planes[0] + at), hn::LoadU(d, planes[1] + at),
                          hn::LoadU(d, planes[2] + at), hn::LoadU(d, planes[3] + at), d, to);
  } else {
    HWY_ALIGN std::array<std::array<Byte, 2 * kMaxVectorBytes>, 4> pairs;
    for (std::size_t k = 0; k < 4; ++k) {
      join_vector<2>(d, pairs[k].data(), {planes[k], planes[k + 4]}, at);
    }
    const std::array<const Byte*, 4> half = {pairs[0].data(), pairs[1].data(), pairs[2].data(),
                                             pairs[3].data()};
    const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
    join_vector<4>(d, to, half, 0);
    join_vector<4>(d, to + 4 * lanes, half, lanes);
  }
}

// Calls move(index) for each vector of a row. The last may overlap the one before it.
template <typename Tag, typename Move>
HWY_INLINE void for_each_vector(Tag d, std::int64_t length, const Move& move) {
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  for (std::int64_t i = 0; i < length; i += lanes) move(std::min(i, length - lanes));
}

HWY_INLINE void copy_bytes(Byte* to, const Byte* from, const Rows rows) {
  // For short rows the call to memcpy would cost more than the copy.
  const bool is_short = rows.length <= 16 * static_cast<std::int64_t>(hn::Lanes(ByteTag()));
  const auto copy_with = [=](auto d) HWY_ATTR {
    for (std::int64_t row = 0; row < rows.count; ++row) {
      for_each_vector(d, rows.length, [=](std::int64_t i) HWY_ATTR {
        hn::StoreU(hn::LoadU(d, from + row * rows.from_stride + i), d,
                   to + row * rows.to_stride + i);
      });
    }
  };
  if (is_short && with_vectors(rows.length, copy_with)) return;
  for (std::int64_t row = 0; row < rows.count; ++row) {
    std::memcpy(to + row * rows.to_stride, from + row * rows.from_stride,
                static_cast<std::size_t>(rows.length));
  }
}

// Rows that are shorter than a vector are packed together in a buffer of this many values, if they
// follow one another in the planes. That is several times as fast as narrow vectors.
constexpr std::int64_t kPackedValues = 512;

bool needs_packing(const Rows rows, std::int64_t plane_stride) {
  return rows.count > 1 && rows.length == plane_stride &&
         rows.length < std::int64_t{kMaxVectorBytes};
}

template <std::int64_t kSize>
void split(std::byte* const* targets, std::int64_t offset, const Byte* from, const Rows rows) {
  if (needs_packing(rows, rows.to_stride)) {
    // The next slice of this chunk will follow these few values, after those of many other chunks.
    const std::int64_t total = rows.count * rows.length;
    for (std::int64_t k = 0; total <= kMaxShortRun && k < kSize; ++k)
      prefetch(raw(targets[k]), offset + total, total);
    HWY_ALIGN std::array<Byte, kPackedValues * kSize> packed;
    for (std::int64_t row = 0, count = 0; row < rows.count; row += count) {
      count = std::min(rows.count - row, kPackedValues / rows.length);
      copy_bytes(packed.data(), from + row * rows.from_stride,
                 {count, rows.length * kSize, rows.length * kSize, rows.from_stride});
      split<kSize>(targets, offset + row * rows.length, packed.data(),
                   {1, count * rows.length, 0, 0});
    }
    return;
  }
  std::array<Byte*, kSize> planes;
  for (std::int64_t k = 0; k < kSize; ++k) planes[k] = raw(targets[k]) + offset;
  const RowPrefetcher prefetcher(from, rows.length * kSize, rows.from_stride, rows);
  const bool done = with_vectors(rows.length, [=](auto d) HWY_ATTR {
    for (std::int64_t row = 0; row < rows.count; ++row) {
      const Byte* const values = from + row * rows.from_stride;
      prefetcher.during(row);
      for_each_vector(d, rows.length, [=](std::int64_t i) HWY_ATTR {
        split_vector(d, planes, row * rows.to_stride + i, values + i * kSize);
      });
    }
  });
  for (std::int64_t row = 0; !done && row < rows.count; ++row) {
    const Byte* const values = from + row * rows.from_stride;
    for (std::int64_t i = 0; i < rows.length; ++i) {
      for (std::int64_t k = 0; k < kSize; ++k)
        planes[k][row * rows.to_stride + i] = values[i * kSize + k];
    }
  }
}

template <std::int64_t kSize>
void join(Byte* to, const std::byte* const* sources, std::int64_t offset, const Rows rows) {
  if (needs_packing(rows, rows.from_stride)) {
    HWY_ALIGN std::array<Byte, kPackedValues * kSize> packed;
    for (std::int64_t row = 0, count = 0; row < rows.count; row += count) {
      count = std::min(rows.count - row, kPackedValues / rows.length);
      join<kSize>(packed.data(), sources, offset + row * rows.length,
                  {1, count * rows.length, 0, 0});
      copy_bytes(to + row * rows.to_stride, packed.data(),
                 {count, rows.length * kSize, rows.to_stride, rows.length * kSize});
    }
    return;
  }
  std::array<const Byte*, kSize> planes;
  for (std::int64_t k = 0; k < kSize; ++k) planes[k] = raw(sources[k]) + offset;
  const RowPrefetcher prefetcher(to, rows.length * kSize, rows.to_stride, rows);
  const bool done = with_vectors(rows.length, [=](auto d) HWY_ATTR {
    for (std::int64_t row = 0; row < rows.count; ++row) {
      Byte* const values = to + row * rows.to_stride;
      prefetcher.during(row);
      for_each_vector(d, rows.length, [=](std::int64_t i) HWY_ATTR {
        join_vector(d, values + i * kSize, planes, row * rows.from_stride + i);
      });
    }
  });
  for (std::int64_t row = 0; !done && row < rows.count; ++row) {
    Byte* const values = to + row * rows.to_stride;
    for (std::int64_t i = 0; i < rows.length; ++i) {
      for (std::int64_t k = 0; k < kSize; ++k)
        values[i * kSize + k] = planes[k][row * rows.from_stride + i];
    }
  }
}

}  // namespace

void copy(std::byte* to, const std::byte* from, const Rows rows) {
  copy_bytes(raw(to), raw(from), rows);
}

void swap(std::byte* to, const std::byte* from, const Rows rows, std::size_t size) {
  const ByteTag d;
  const std::size_t lanes = hn::Lanes(d);
  const std::size_t bytes = static_cast<std::size_t>(rows.length) * size;
  HWY_ALIGN std::array<Byte, 16> order;
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = static_cast<Byte>(i ^ (size - 1));
  const auto reversal = hn::LoadDup128(d, order.data());
  const RowPrefetcher prefetcher(raw(from), static_cast<std::int64_t>(bytes), rows.from_stride,
                                 rows);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    Byte* const target = raw(to) + row * rows.to_stride;
    const Byte* const source = raw(from) + row * rows.from_stride;
    prefetcher.during(row);
    std::size_t i = 0;
    for (; lanes >= order.size() && i + lanes <= bytes; i += lanes) {
      hn::StoreU(hn::TableLookupBytes(hn::LoadU(d, source + i), reversal), d, target + i);
    }
    for (; i < bytes; ++i) target[i] = source[i ^ (size - 1)];
  }
}

void split_any(std::byte* const* planes, std::int64_t offset, const std::byte* from,
               const Rows rows, std::size_t size) {
  (size == 2 ? split<2> : size == 4 ? split<4> : split<8>)(planes, offset, raw(from), rows);
}

void join_any(std::byte* to, const std::byte* const* planes, std::int64_t offset, const Rows rows,
              std::size_t size) {
  (size == 2 ? join<2> : size == 4 ? join<4> : join<8>)(raw(to), planes, offset, rows);
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(copy);
HWY_EXPORT(swap);
HWY_EXPORT(split_any);
HWY_EXPORT(join_any);

void copy_rows(std::byte* to, const std::byte* from, const Rows& rows) {
  HWY_DYNAMIC_DISPATCH(copy)(to, from, rows);
}

void swap_rows(std::byte* to, const std::byte* from, const Rows& rows, std::size_t size) {
  HWY_DYNAMIC_DISPATCH(swap)(to, from, rows, size);
}

void split_rows(std::byte* const* planes, std::int64_t offset, const std::byte* from,
                const Rows& rows, std::size_t size) {
  HWY_DYNAMIC_DISPATCH(split_any)(planes, offset, from, rows, size);
}

void join_rows(std::byte* to, const std::byte* const* planes, std::int64_t offset, const Rows& rows,
               std::size_t size) {
  HWY_DYNAMIC_DISPATCH(join_any)(to, planes, offset, rows, size);
}

}  // namespace headrace
#endif
