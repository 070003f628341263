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
             const HalvingBatch& /*batch*/, Bytes /*markers*/, const DataType& /*type*/) {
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

// Floats are summed as doubles, which neither overflow nor lose what a float32 would show.
using Doubles = Tag<double>;
using Floats = hn::Rebind<float, Doubles>;
constexpr auto kFloatSize = static_cast<std::int64_t>(sizeof(float));

HWY_INLINE hn::Vec<Doubles> load_floats(const std::byte* from) {
  return hn::PromoteTo(Doubles(), load_lanes(Floats(), from));
}

HWY_INLINE hn::Mask<Doubles> is_marker(hn::Vec<Doubles> values, Bytes markers) {
  auto found = hn::FirstN(Doubles(), 0);
  for (std::size_t at = 0; at < markers.size(); at += sizeof(float)) {
    found = hn::Or(found, hn::Eq(values, hn::Set(Doubles(), load<float>(&markers[at]))));
  }
  return found;
}

// Sums the source values of one vector of results. With kSkips, it leaves out the missing ones and
// counts the others.
template <bool kSkips>
HWY_INLINE void sum_floats(const std::byte* source, const HalvingBatch& batch, Bytes markers,
                           hn::Vec<Doubles>& sum, hn::Vec<Doubles>& count) {
  const Doubles d;
  const auto add = [&](const std::byte* from, auto& to_sum, auto& to_count) HWY_ATTR {
    auto values = load_floats(from);
    if constexpr (kSkips) {
      const auto missing = hn::Or(hn::IsNaN(values), is_marker(values, markers));
      values = hn::IfThenElse(missing, hn::Set(d, -0.0), values);
      to_count = hn::Add(to_count, hn::IfThenZeroElse(missing, hn::Set(d, 1)));
    }
    to_sum = hn::Add(to_sum, values);
  };
  sum = hn::Set(d, -0.0);
  count = hn::Zero(d);
  auto second_sum = sum;
  auto second_count = count;
  for (int tap = 0; tap < batch.tap_count; ++tap) {
    const std::byte* const values = source + batch.taps[tap];
    add(values, sum, count);
    if (batch.paired) add(values + hn::Lanes(d) * sizeof(float), second_sum, second_count);
  }
  if (!batch.paired) return;
  sum = hn::Add(hn::ConcatEven(d, second_sum, sum), hn::ConcatOdd(d, second_sum, sum));
  count = hn::Add(hn::ConcatEven(d, second_count, count), hn::ConcatOdd(d, second_count, count));
}

// Stores one vector of means without the missing values. Returns false if a mean is a marker.
HWY_INLINE bool average_valid_floats(std::byte* to, const std::byte* source,
                                     const HalvingBatch& batch, Bytes markers) {
  const Doubles d;
  hn::Vec<Doubles> sum;
  hn::Vec<Doubles> count;
  sum_floats<true>(source, batch, markers, sum, count);
  const auto mean = hn::PromoteTo(d, hn::DemoteTo(Floats(), hn::Div(sum, count)));
  const std::byte* const values = source + batch.taps[0];
  auto first = load_floats(values);
  if (batch.paired) {
    first = hn::ConcatEven(d, load_floats(values + hn::Lanes(d) * sizeof(float)), first);
  }
  const auto result = hn::IfThenElse(hn::Eq(count, hn::Zero(d)), first, mean);
  store_lanes(hn::DemoteTo(Floats(), result), Floats(), to);
  return hn::AllFalse(d, is_marker(mean, markers));
}

bool average_floats(std::byte* to, const std::byte* from, const HalvingBatch batch, Bytes markers) {
  const Doubles d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  const Rows rows = batch.rows;
  if (rows.length < lanes) return false;

  const auto share = hn::Set(d, 1.0 / batch.values());
  for (std::int64_t row = 0; row < rows.count; ++row) {
    for (std::int64_t next = 0; next < rows.length; next += lanes) {
      const std::int64_t i = std::min(next, rows.length - lanes);
      const std::byte* const source =
          from + row * rows.from_stride + i * (batch.paired ? 2 : 1) * kFloatSize;
      std::byte* const target = to + row * rows.to_stride + i * kFloatSize;
      // Without markers, the plain sum shows whether any value is missing.
      if (markers.empty()) {
        hn::Vec<Doubles> sum;
        hn::Vec<Doubles> unused;
        sum_floats<false>(source, batch, markers, sum, unused);
        store_lanes(hn::DemoteTo(Floats(), hn::Mul(sum, share)), Floats(), target);
        if (hn::AllFalse(d, hn::IsNaN(sum))) continue;
      }
      if (!average_valid_floats(target, source, batch, markers)) return false;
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
             const HalvingBatch& batch, Bytes markers, const DataType& type) {
  using enum DataType::Kind;
  if (batch.values() == 1) return false;
  if (type.kind == floating) {
    return type.size == sizeof(float) && planes == 1 && average_floats(*to, *from, batch, markers);
  }
  if (!markers.empty()) return false;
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
                     const HalvingBatch& batch, Bytes markers, const DataType& type) {
  return HWY_DYNAMIC_DISPATCH(average)(to, from, planes, batch, markers, type);
}

}  // namespace headrace
#endif
