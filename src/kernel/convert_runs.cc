#include "kernel/convert_runs.h"

#include <hwy/cache_control.h>

#include <type_traits>

#include "kernel/convert_numbers.h"

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/convert_runs.cc"
#include <hwy/foreach_target.h>
// This must come after foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace headrace::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using FloatTag = hn::ScalableTag<float>;

// Elsewhere Highway emulates float16, and older versions neither round nor keep infinities.
constexpr bool kHasFloat16 = HWY_ARCH_X86 != 0 && HWY_TARGET <= HWY_AVX2;

template <typename T, std::size_t kStep>
std::size_t gather_vectors(T* to, const T* from, std::size_t count) {
  const hn::CappedTag<T, 32 / sizeof(T)> d;
  const std::size_t lanes = hn::Lanes(d);
  std::size_t i = 0;
  // A load reads beyond the last value that it keeps, so the run's last value is left to the
  // caller.
  for (; i + lanes < count; i += lanes) {
    hn::Vec<decltype(d)> kept, b, c, e;
    if constexpr (kStep == 2) hn::LoadInterleaved2(d, from + 2 * i, kept, b);
    if constexpr (kStep == 3) hn::LoadInterleaved3(d, from + 3 * i, kept, b, c);
    if constexpr (kStep == 4) hn::LoadInterleaved4(d, from + 4 * i, kept, b, c, e);
    hn::StoreU(kept, d, to + i);
  }
  return i;
}

template <typename T>
void gather(std::byte* target, const std::byte* source, std::size_t count, std::size_t step) {
  auto* const to = reinterpret_cast<T*>(target);
  const auto* const from = reinterpret_cast<const T*>(source);
  std::size_t i = 0;
  if (step == 2) i = gather_vectors<T, 2>(to, from, count);
  if (step == 3) i = gather_vectors<T, 3>(to, from, count);
  if (step == 4) i = gather_vectors<T, 4>(to, from, count);
  for (; i < count; ++i) to[i] = from[i * step];
}

template <typename T>
constexpr bool kWidensInVectors =
    std::is_same_v<T, float> || std::is_same_v<T, std::int32_t> ||
    (std::is_integral_v<T> && sizeof(T) <= 2) || (std::is_same_v<T, Float16> && kHasFloat16);

template <typename T>
HWY_INLINE hn::Vec<FloatTag> load_floats(const T* from) {
  const FloatTag d;
  const hn::Rebind<std::int32_t, FloatTag> integers;
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(d, from);
  } else if constexpr (std::is_same_v<T, std::int32_t>) {
    return hn::ConvertTo(d, hn::LoadU(integers, from));
  } else if constexpr (std::is_same_v<T, Float16>) {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, FloatTag>(),
                                reinterpret_cast<const std::uint16_t*>(from));
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), bits));
  } else {
    return hn::ConvertTo(d, hn::PromoteTo(integers, hn::LoadU(hn::Rebind<T, FloatTag>(), from)));
  }
}

template <typename T>
void widen(float* to, const T* from, std::size_t count, float scale) {
  std::size_t i = 0;
  if constexpr (kWidensInVectors<T>) {
    const FloatTag d;
    const std::size_t lanes = hn::Lanes(d);
    for (; i < count - count % lanes; i += lanes) {
      hn::StoreU(hn::Mul(load_floats(from + i), hn::Set(d, scale)), d, to + i);
    }
  }
  for (; i < count; ++i) to[i] = static_cast<float>(from[i]) * scale;
}

// The bits of T::round() for each value.
template <typename T>
HWY_INLINE auto round_to_16_bits(hn::Vec<FloatTag> values) {
  const hn::Rebind<std::uint16_t, FloatTag> halves;
  if constexpr (std::is_same_v<T, Float16>) {
    return hn::BitCast(halves, hn::DemoteTo(hn::Rebind<hwy::float16_t, FloatTag>(), values));
  } else {
    // Older versions of Highway truncate to bfloat16.
    const hn::RebindToUnsigned<FloatTag> words;
    const auto all = hn::BitCast(words, values);
    const auto odd = hn::And(hn::ShiftRight<16>(all), hn::Set(words, 1));
    const auto rounded = hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(values)),
                                        hn::Or(all, hn::Set(words, 0x400000)),
                                        hn::Add(all, hn::Add(odd, hn::Set(words, 0x7fff))));
    return hn::DemoteTo(halves,
                        hn::BitCast(hn::RebindToSigned<FloatTag>(), hn::ShiftRight<16>(rounded)));
  }
}

template <typename T>
void narrow(T* to, const float* from, std::size_t count, const Normalization<float> by,
            bool non_temporal) {
  constexpr bool kHalf = sizeof(T) == 2;
  const auto narrow_one = [&](std::size_t i) {
    float value = from[i];
    if (by.mean != nullptr) value -= by.mean[by.each ? i : 0];
    if (by.deviation != nullptr) value /= by.deviation[by.each ? i : 0];
    if constexpr (kHalf) {
      to[i] = T::round(value);
    } else {
      to[i] = value;
    }
  };
  std::size_t i = 0;
  if constexpr (!std::is_same_v<T, Float16> || kHasFloat16) {
    const FloatTag d;
    const std::size_t lanes = hn::Lanes(d);
    for (; i < count && reinterpret_cast<std::uintptr_t>(to + i) % (lanes * sizeof(T)) != 0; ++i) {
      narrow_one(i);
    }
    const auto mean = hn::Set(d, by.mean != nullptr ? *by.mean : 0.0F);
    const auto deviation = hn::Set(d, by.deviation != nullptr ? *by.deviation : 1.0F);
    for (const std::size_t end = count - (count - i) % lanes; i < end; i += lanes) {
      auto values = hn::LoadU(d, from + i);
      if (by.mean != nullptr) values = hn::Sub(values, by.each ? hn::LoadU(d, by.mean + i) : mean);
      if (by.deviation != nullptr) {
        values = hn::Div(values, by.each ? hn::LoadU(d, by.deviation + i) : deviation);
      }
      if constexpr (kHalf) {
        const hn::Rebind<std::uint16_t, FloatTag> halves;
        const auto bits = round_to_16_bits<T>(values);
        auto* const target = reinterpret_cast<std::uint16_t*>(to + i);
        if (non_temporal) {
          hn::Stream(bits, halves, target);
        } else {
          hn::Store(bits, halves, target);
        }
      } else {
        if (non_temporal) {
          hn::Stream(values, d, to + i);
        } else {
          hn::Store(values, d, to + i);
        }
      }
    }
  }
  for (; i < count; ++i) narrow_one(i);
}

}  // namespace

void gather_any(std::byte* to, const std::byte* from, std::size_t count, std::size_t step,
                std::size_t size) {
  if (size == 1) return gather<std::uint8_t>(to, from, count, step);
  if (size == 2) return gather<std::uint16_t>(to, from, count, step);
  (size == 4 ? gather<std::uint32_t> : gather<std::uint64_t>)(to, from, count, step);
}

void widen_any(float* to, const std::byte* from, std::size_t count, const DataType& type,
               float scale) {
  with_number_type(type, [&](auto number) {
    widen(to, reinterpret_cast<const decltype(number)*>(from), count, scale);
  });
}

void narrow_any(std::byte* to, const float* from, std::size_t count, const DataType& type,
                const Normalization<float>& by, bool non_temporal) {
  if (is_bfloat16(type))
    return narrow(reinterpret_cast<BFloat16*>(to), from, count, by, non_temporal);
  if (type.size == 2) return narrow(reinterpret_cast<Float16*>(to), from, count, by, non_temporal);
  narrow(reinterpret_cast<float*>(to), from, count, by, non_temporal);
}

}  // namespace headrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace headrace {

HWY_EXPORT(gather_any);
HWY_EXPORT(widen_any);
HWY_EXPORT(narrow_any);

void gather_run(std::byte* to, const std::byte* from, std::size_t count, std::size_t step,
                std::size_t size) {
  HWY_DYNAMIC_DISPATCH(gather_any)(to, from, count, step, size);
}

void widen_run(float* to, const std::byte* from, std::size_t count, const DataType& type,
               float scale) {
  HWY_DYNAMIC_DISPATCH(widen_any)(to, from, count, type, scale);
}

void narrow_run(std::byte* to, const float* from, std::size_t count, const DataType& type,
                const Normalization<float>& by, bool non_temporal) {
  HWY_DYNAMIC_DISPATCH(narrow_any)(to, from, count, type, by, non_temporal);
}

void finish_non_temporal_stores() { hwy::FlushStream(); }

}  // namespace headrace
#endif
