#include "kernel/convert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernel/convert_numbers.h"
#include "kernel/values.h"

namespace headrace {
namespace {

// The values that are converted at a time. As doubles they take 16 KiB, which fits the L1 cache.
constexpr std::size_t kRunLength = 2048;
// With fewer consecutive values of one channel, the cost of starting each run would dominate.
constexpr std::size_t kMinChannelRun = 256;
// The largest step that gather_run() vectorises. It covers RGB and RGBA.
constexpr std::int64_t kMaxInterleaved = 4;

// Yields a source's values in the result's order.
class Gatherer {
 public:
  Gatherer(const std::byte* from, const Dims& counts, const Dims& steps, std::size_t size)
      : row_(from), counts_(counts), steps_(steps), size_(size), at_(counts.rank(), 0) {}

  // Returns the next `count` values: in place if they are contiguous, or else copied to `buffer`.
  const std::byte* take(std::size_t count, std::byte* buffer) {
    const int last = counts_.rank() - 1;
    const auto step = static_cast<std::size_t>(steps_[last]);
    for (std::size_t done = 0; done < count;) {
      if (at_[last] == counts_[last]) next_row();
      const auto length = std::min<std::size_t>(count - done, counts_[last] - at_[last]);
      const std::byte* const first = row_ + at_[last] * step * size_;
      at_[last] += static_cast<std::int64_t>(length);
      if (step == 1 && length == count) return first;
      gather_run(buffer + done * size_, first, length, step, size_);
      done += length;
    }
    return buffer;
  }

 private:
  void next_row() {
    int axis = counts_.rank() - 1;
    do {
      at_[axis--] = 0;
    } while (++at_[axis] == counts_[axis]);
    const auto size = static_cast<std::int64_t>(size_);
    row_ += steps_[axis] * size;
    while (++axis < counts_.rank() - 1) row_ -= (counts_[axis] - 1) * steps_[axis] * size;
  }

  const std::byte* row_;
  const Dims& counts_;
  const Dims& steps_;
  const std::size_t size_;
  Dims at_;
};

template <typename Wide>
void widen_each(Wide* to, const std::byte* from, std::size_t count, const DataType& type) {
  with_number_type(type, [&](auto number) {
    for (std::size_t i = 0; i < count; ++i) {
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number.
      to[i] = static_cast<Wide>(load<decltype(number)>(from + i * sizeof number));
    }
  });
}

template <typename Integer>
Integer narrowed(std::int64_t value) {
  return static_cast<Integer>(value);
}

template <typename Integer>
Integer narrowed(double value) {
  using Range = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Range::max())) return Range::max();
  return value <= static_cast<double>(Range::min()) ? Range::min() : static_cast<Integer>(value);
}

template <typename Wide>
void cast_to_integers(std::byte* to, const DataType& type, const std::byte* from,
                      const DataType& source, std::size_t count) {
  std::array<Wide, kRunLength> wide;
  widen_each(wide.data(), from, count, source);
  with_number_type(type, [&](auto number) {
    using Number = decltype(number);
    for (std::size_t i = 0; i < count; ++i) {
      if constexpr (std::is_integral_v<Number>) {
        store(to + i * sizeof number, narrowed<Number>(wide[i]));
      } else {
        to[i] = static_cast<std::byte>(wide[i] != 0);
      }
    }
  });
}

}  // namespace

Converter::Converter(const SampleConversion& conversion)
    : from_(conversion.from),
      to_(conversion.to),
      scale_(conversion.scale),
      changes_values_(from_ != to_ || scale_ != 1 || !conversion.mean.empty() ||
                      !conversion.deviation.empty()),
      volume_(static_cast<std::size_t>(conversion.shape.product())),
      channels_(std::max<std::size_t>({conversion.mean.size(), conversion.deviation.size(), 1})),
      channel_run_(channels_ > 1 ? 1 : volume_) {
  const Dims strides = c_strides(conversion.shape);
  for (int i = 0; i < conversion.axes.rank(); ++i) {
    const auto axis = static_cast<int>(conversion.axes[i]);
    const std::int64_t count = conversion.shape[axis];
    if (channels_ > 1 && i > conversion.channel_axis) channel_run_ *= count;
    if (count == 1) continue;
    if (const int last = counts_.rank() - 1; last >= 0 && steps_[last] == count * strides[axis]) {
      counts_[last] *= count;
      steps_[last] = strides[axis];
    } else {
      counts_.push_back(count);
      steps_.push_back(strides[axis]);
    }
  }
  if (counts_.rank() == 0) counts_ = steps_ = Dims(1, 1);
  channels_interleaved_ = channels_ > 1 && channel_run_ < kMinChannelRun;
  if (to_.size == sizeof(double)) {
    doubles_ = tabulate<double>(conversion);
  } else {
    floats_ = tabulate<float>(conversion);
  }
}

template <typename Number>
Converter::Table<Number> Converter::tabulate(const SampleConversion& conversion) const {
  const auto column = [&](const std::vector<double>& given) {
    if (given.empty()) return std::vector<Number>();
    // Where channels alternate, a run may start anywhere in their cycle.
    std::vector<Number> numbers(channels_interleaved_ ? channels_ * channel_run_ + kRunLength
                                                      : channels_);
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] =
          static_cast<Number>(given[(channels_interleaved_ ? i / channel_run_ : i) % given.size()]);
    }
    return numbers;
  };
  return {column(conversion.mean), column(conversion.deviation)};
}

template <typename Number>
Normalization<Number> Converter::look_up(const Table<Number>& table, std::size_t position) const {
  const std::size_t in_cycle = position % (channels_ * channel_run_);
  const std::size_t at = channels_interleaved_ ? in_cycle : in_cycle / channel_run_;
  return {.mean = table.mean.empty() ? nullptr : &table.mean[at],
          .deviation = table.deviation.empty() ? nullptr : &table.deviation[at],
          .each = channels_interleaved_};
}

void Converter::run(std::byte* to, const std::byte* from, bool non_temporal) const {
  if (!changes_values_) return rearrange(to, from);
  alignas(64) std::array<std::byte, kRunLength * sizeof(double)> buffer;
  Gatherer source(from, counts_, steps_, from_.size);
  for (std::size_t position = 0; position < volume_;) {
    const std::size_t left =
        channels_interleaved_ ? volume_ - position : channel_run_ - position % channel_run_;
    const std::size_t count = std::min(left, kRunLength);
    convert(to + position * to_.size, source.take(count, buffer.data()), position, count,
            non_temporal);
    position += count;
  }
  if (non_temporal) finish_non_temporal_stores();
}

void Converter::rearrange(std::byte* to, const std::byte* from) const {
  const int last = counts_.rank() - 1;
  if (last == 0) return void(std::memcpy(to, from, volume_ * from_.size));
  if (is_real_number(from_) && steps_[last] > 1 && steps_[last] <= kMaxInterleaved) {
    return void(Gatherer(from, counts_, steps_, from_.size).take(volume_, to));
  }
  const auto size = static_cast<std::int64_t>(from_.size);
  copy_values({.planes = {to}, .strides = c_strides(counts_, size)},
              {.planes = {from},
               .strides = each_axis(last + 1, [&](int axis) { return steps_[axis] * size; })},
              counts_, from_);
}

void Converter::convert(std::byte* to, const std::byte* from, std::size_t position,
                        std::size_t count, bool non_temporal) const {
  if (!is_floating(to_)) {
    if (is_floating(from_)) {
      return cast_to_integers<double>(to, to_, from, from_, count);
    }
    return cast_to_integers<std::int64_t>(to, to_, from, from_, count);
  }
  // The scaling has a loop of its own, so that no compiler fuses it with the subtraction.
  if (to_.size < sizeof(double)) {
    alignas(64) std::array<float, kRunLength> wide;
    widen_run(wide.data(), from, count, from_, static_cast<float>(scale_));
    return narrow_run(to, wide.data(), count, to_, look_up(floats_, position), non_temporal);
  }
  auto* const values = reinterpret_cast<double*>(to);
  widen_each(values, from, count, from_);
  const Normalization<double> by = look_up(doubles_, position);
  for (std::size_t i = 0; i < count; ++i) values[i] *= scale_;
  for (std::size_t i = 0; by.mean != nullptr && i < count; ++i) {
    values[i] -= by.mean[by.each ? i : 0];
  }
  for (std::size_t i = 0; by.deviation != nullptr && i < count; ++i) {
    values[i] /= by.deviation[by.each ? i : 0];
  }
}

}  // namespace headrace
