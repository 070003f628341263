// Vectorised means of integers and of float32.

#include <algorithm>
#include <bit>

#include "kernel/halve_loops.h"

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/halve_vectors.cc"
#include <hwy/foreach_target.h>
// This must come after foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || !HWY_HAVE_FLOAT64

bool average(std::byte* const* /*to*/, const std::byte* const* /*from*/, std::size_t /*planes*/,
             const HalvingBatch& /*batch*/, const DataType& /*type*/) {
  return false;
}

#else

namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Wider vectors would not fit the rows that chunks of 32 values leave.
template <typename T>
using Tag = hn::CappedTag<T, 32 / sizeof(T)>;

// These two take any alignment.
template <typename D>
HWY_INLINE hn::Vec<D> load_lanes(D d, const std::byte* from) {
  const hn::Repartition<std::uint8_t, D> bytes;
  return hn::BitCast(d, hn::LoadU(bytes, reinterpret_cast<const std::uint8_t*>(from)));
}

template <typename D>
HWY_INLINE void store_lanes(hn::Vec<D> values, D /*d*/, std::byte* to) {
  const hn::Repartition<std::uint8_t, D> bytes;
  hn::StoreU(hn::BitCast(bytes, values), bytes, reinterpret_cast<std::uint8_t*>(to));
}

// An integer is one digit, or a digit in each byte plane. Digits are summed in lanes twice as wide.
// Only the lowest sum needs rounding: each of the others, divided, is an even number of the digit
// below. Signed numbers have their top bit flipped before and after.
template <typename Digit, bool kPaired, bool kBoolean = false>
bool average_digits(std::byte* const* to, const std::byte* const* from, const std::size_t digits,
                    const HalvingBatch batch, const bool is_signed) {
  using Wide = hwy::MakeWide<Digit>;
  constexpr int kBits = 8 * sizeof(Digit);
  constexpr auto kSize = static_cast<std::int64_t>(sizeof(Digit));
  const Tag<Wide> d;
  const hn::Rebind<Digit, Tag<Wide> > narrow;
  const hn::Repartition<Digit, Tag<Wide> > pairs;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  const Rows rows = batch.rows;
  if (rows.length < lanes) return false;

  const int shift = std::countr_zero(static_cast<unsigned>(batch.values()));
  const auto one = hn::Set(d, 1);
  const auto under_half = hn::Set(d, static_cast<Wide>(batch.values() / 2 - 1));
  const auto top = hn::Set(pairs, static_cast<Digit>(is_signed ? Wide{1} << (kBits - 1) : 0));
  for (std::int64_t row = 0; row < rows.count; ++row) {
    for (std::int64_t next = 0; next < rows.length; next += lanes) {
      const std::int64_t i = std::min(next, rows.length - lanes);  // The last may overlap.
      const std::int64_t source = row * rows.from_stride + i * (kPaired ? 2 : 1) * kSize;
      const std::int64_t target = row * rows.to_stride + i * kSize;
      auto result = hn::Zero(d);
      for (std::size_t k = 0; k < digits; ++k) {
        const auto flip = hn::BitCast(d, k + 1 == digits ? top : hn::Zero(pairs));
        const std::byte* const plane = from[k] + source;
        auto sum = hn::Zero(d);
        auto odd = hn::Zero(d);
        for (int tap = 0; tap < batch.tap_count; ++tap) {
          auto values = kPaired ? load_lanes(d, plane + batch.taps[tap])
                                : hn::PromoteTo(d, load_lanes(narrow, plane + batch.taps[tap]));
          if constexpr (kBoolean) {
            values = hn::BitCast(d, hn::Min(hn::BitCast(pairs, values), hn::Set(pairs, 1)));
          }
          values = hn::Xor(values, flip);
          sum = hn::Add(sum, values);
          odd = hn::Add(odd, hn::ShiftRight<kBits>(values));
        }
        sum = hn::Sub(sum, hn::ShiftLeft<kBits>(odd));
        if constexpr (kPaired) sum = hn::Add(sum, odd);
        if (k == 0) {
          const auto to_even = hn::And(hn::ShiftRightSame(sum, shift), one);
          result = hn::ShiftRightSame(hn::Add(hn::Add(sum, under_half), to_even), shift);
        } else {
          result = hn::Add(result, hn::ShiftLeftSame(sum, kBits - shift));
          store_lanes(hn::TruncateTo(narrow, result), narrow, to[k - 1] + target);
          result = hn::ShiftRight<kBits>(result);
        }
      }
      result = hn::Xor(result, hn::BitCast(d, top));
      store_lanes(hn::TruncateTo(narrow, result), narrow, to[digits - 1] + target);
    }
  }
  return true;
}

// Sums of doubles neither overflow nor lose what a float32 would show.
bool average_floats(std::byte* to, const std::byte* from, const HalvingBatch batch) {
  constexpr auto kSize = static_cast<std::int64_t>(sizeof(float));
  const Tag<double> d;
  const hn::Rebind<float, Tag<double> > narrow;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  const Rows rows = batch.rows;
  if (rows.length < lanes) return false;

  const auto share = hn::Set(d, 1.0 / batch.values());
  for (std::int64_t row = 0; row < rows.count; ++row) {
    for (std::int64_t next = 0; next < rows.length; next += lanes) {
      const std::int64_t i = std::min(next, rows.length - lanes);
      const std::byte* const source =
          from + row * rows.from_stride + i * (batch.paired ? 2 : 1) * kSize;
      auto sum = hn::Set(d, -0.0);
      auto second = sum;
      for (int tap = 0; tap < batch.tap_count; ++tap) {
        const std::byte* const values = source + batch.taps[tap];
        sum = hn::Add(sum, hn::PromoteTo(d, load_lanes(narrow, values)));
        if (!batch.paired) continue;
        second = hn::Add(second, hn::PromoteTo(d, load_lanes(narrow, values + lanes * kSize)));
      }
      if (batch.paired) {
        sum = hn::Add(hn::ConcatEven(d, second, sum), hn::ConcatOdd(d, second, sum));
      }
      store_lanes(hn::DemoteTo(narrow, hn::Mul(sum, share)), narrow,
                  to + row * rows.to_stride + i * kSize);
    }
  }
  return true;
}

template <typename Digit, bool kBoolean = false>
bool average_as(std::byte* const* to, const std::byte* const* from, std::size_t digits,
                const HalvingBatch& batch, bool is_signed) {
  return batch.paired ? average_digits<Digit, true, kBoolean>(to, from, digits, batch, is_signed)
                      : average_digits<Digit, false, kBoolean>(to, from, digits, batch, is_signed);
}

}  // namespace

bool average(std::byte* const* to, const std::byte* const* from, std::size_t planes,
             const HalvingBatch& batch, const DataType& type) {
  using enum DataType::Kind;
  if (batch.values() == 1) return false;
  if (type.kind == floating) {
    return type.size == sizeof(float) && planes == 1 && average_floats(*to, *from, batch);
  }
  if (type.kind == boolean) return average_as<std::uint8_t, true>(to, from, 1, batch, false);
  const bool is_signed = type.kind == signed_integer;
  if (planes == type.size) return average_as<std::uint8_t>(to, from, planes, batch, is_signed);
  if (type.size == 2) return average_as<std::uint16_t>(to, from, 1, batch, is_signed);
  return type.size == 4 && average_as<std::uint32_t>(to, from, 1, batch, is_signed);
}

#endif

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(average);

bool average_vectors(std::byte* const* to, const std::byte* const* from, std::size_t planes,
                     const HalvingBatch& batch, const DataType& type) {
  return HWY_DYNAMIC_DISPATCH(average)(to, from, planes, batch, type);
}

}  // namespace headrace
#endif
