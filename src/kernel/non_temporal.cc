#include "kernel/non_temporal.h"

#include <array>
#include <bit>

#include "kernel/rows.h"

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/non_temporal.cc"
#include <hwy/foreach_target.h>
// These must come second.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Far enough ahead to hide the latency of memory, and near enough that the lines stay cached.
constexpr std::int64_t kPrefetchRows = 4;

template <typename Tag>
bool stream_as(Tag d, std::uint8_t* even, std::uint8_t* odd, const std::uint8_t* from,
               const Rows rows, std::size_t swap) {
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  const auto starts = std::bit_cast<std::uintptr_t>(even) | std::bit_cast<std::uintptr_t>(odd);
  if (lanes < 16 || (starts | rows.length | rows.to_stride) % lanes != 0) return false;
  HWY_ALIGN std::array<std::uint8_t, 16> order;
  for (std::size_t i = 0; i < order.size(); ++i)
    order[i] = static_cast<std::uint8_t>(i ^ (swap - 1));
  const auto reversal = hn::LoadDup128(d, order.data());
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const std::uint8_t* const source = from + row * rows.from_stride;
    // Each row may be in another page, and the hardware does not prefetch across pages.
    const std::uint8_t* const ahead =
        row + kPrefetchRows < rows.count ? source + kPrefetchRows * rows.from_stride : source;
    const std::int64_t at = row * rows.to_stride;
    for (std::int64_t i = 0; odd == nullptr && i < rows.length; i += lanes) {
      if (i % kCacheLine == 0) hwy::Prefetch(ahead + i);
      hn::Stream(hn::TableLookupBytes(hn::LoadU(d, source + i), reversal), d, even + at + i);
    }
    for (std::int64_t i = 0; odd != nullptr && i < rows.length; i += lanes) {
      hwy::Prefetch(ahead + 2 * i);
      hwy::Prefetch(ahead + 2 * i + lanes);
      hn::Vec<Tag> evens, odds;
      hn::LoadInterleaved2(d, source + 2 * i, evens, odds);
      hn::Stream(evens, d, even + at + i);
      hn::Stream(odds, d, odd + at + i);
    }
  }
  return true;
}

}  // namespace

// Copies rows of bytes, reversing each group of `swap` bytes. If `odd` is not null, it splits them
// instead: even bytes go to `even` and odd ones to `odd`. Returns false, with nothing done, unless
// the target's rows are whole, aligned vectors.
bool stream_rows(std::uint8_t* even, std::uint8_t* odd, const std::uint8_t* from, const Rows rows,
                 std::size_t swap) {
  // The 16-byte vectors are for chunks that follow an N5 header, and so are less aligned.
  return stream_as(hn::CappedTag<std::uint8_t, kCacheLine>(), even, odd, from, rows, swap) ||
         stream_as(hn::CappedTag<std::uint8_t, 16>(), even, odd, from, rows, swap);
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(stream_rows);

namespace {

// Copies the last two axes. Returns false if non-temporal stores do not suit them.
bool stream_plane(const MutableValues& to, const Values& from, const Dims& shape,
                  const DataType& type) {
  const int last = shape.rank() - 1;
  const auto size = static_cast<std::int64_t>(type.size);
  const std::int64_t unit = to.split ? 1 : size;
  const std::size_t swap = to.swapped != from.swapped ? type.swap_size() : 1;
  const Rows rows = {shape[last - 1], shape[last] * unit, to.strides[last - 1],
                     from.strides[last - 1]};
  // Stores that fill only part of a cache line would be slower than the usual ones.
  if (from.split || (to.split && size != 2) || to.strides[last] != unit ||
      from.strides[last] != size || (rows.length % 64 != 0 && rows.length != rows.to_stride)) {
    return false;
  }
  std::array<std::uint8_t*, 2> planes = {};
  for (std::size_t k = 0; k < (to.split ? 2 : 1); ++k) {
    std::byte* const plane = to.planes[to.split ? k ^ (swap - 1) : 0];
    planes[k] = reinterpret_cast<std::uint8_t*>(plane + to.offset);
  }
  const auto* const source = reinterpret_cast<const std::uint8_t*>(from.planes[0] + from.offset);
  return HWY_DYNAMIC_DISPATCH(stream_rows)(planes[0], planes[1], source, rows, swap);
}

}  // namespace

void copy_non_temporal(const MutableValues& to, const Values& from, const Dims& shape,
                       const DataType& type) {
  const int rank = shape.rank();
  const Dims outer = each_axis(rank, [&](int axis) { return axis < rank - 2 ? shape[axis] : 1; });
  MutableValues target = to;
  Values source = from;
  for (std::int64_t plane = 0; plane < outer.product(); ++plane) {
    const Dims position = unravel(plane, outer);
    target.offset = to.offset + dot(position, to.strides);
    source.offset = from.offset + dot(position, from.strides);
    if (rank < 2 || !stream_plane(target, source, shape, type))
      return copy_values(to, from, shape, type);
  }
}

void finish_non_temporal_copies() { hwy::FlushStream(); }

}  // namespace headrace
#endif
