#include "dataset/image/contrast.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "base/bytes.h"

namespace headrace {
namespace {

// The fraction of values that is clipped at each end, so that a few outliers do not set the range.
constexpr double kClippedFraction = 0.005;

// Fills `sample`, up to its capacity, with a sorted stratified sample of the wanted values. The
// offset within each stratum is a hash, so that the sample does not alias with a pattern in the
// image.
template <typename Wanted>
void sample_sorted(std::span<const double> values, const Wanted& wanted,
                   std::vector<double>& sample) {
  const auto count = static_cast<std::size_t>(std::ranges::count_if(values, wanted));
  const std::size_t stratum = std::max<std::size_t>(ceil_div(count, sample.capacity()), 1);
  sample.clear();
  std::size_t seen = 0;
  std::size_t next = 0;
  for (const double value : values) {
    if (!wanted(value) || seen++ != next) continue;
    sample.push_back(value);
    const auto hash =
        static_cast<std::size_t>(sample.size() * std::uint64_t{0x9e3779b97f4a7c15} >> 32);
    next = sample.size() * stratum + hash % stratum;
  }
  std::ranges::sort(sample);
}

Contrast percentiles(const std::vector<double>& sorted) {
  const auto clipped =
      static_cast<std::size_t>(kClippedFraction * static_cast<double>(sorted.size()));
  return {sorted[clipped], sorted[sorted.size() - 1 - clipped]};
}

}  // namespace

Contrast Contrast::from_values(std::span<const double> values) {
  std::vector<double> sample;
  sample.reserve(kMemory / sizeof(double));
  sample_sorted(values, [](double value) { return std::isfinite(value); }, sample);
  if (sample.empty()) return {};
  const double median = sample[sample.size() / 2];
  if (2 * std::ranges::equal_range(sample, median).size() <= sample.size())
    return percentiles(sample);

  sample_sorted(
      values, [&](double value) { return std::isfinite(value) && value != median; }, sample);
  if (sample.empty()) return {median, median};
  const Contrast rest = percentiles(sample);
  return {std::min(rest.low, median), std::max(rest.high, median)};
}

double Contrast::brightness(double value) const {
  if (std::isnan(value) || value < low) return 0;
  if (value > high) return 1;
  if (low == high) return low == 0 ? 0 : 0.5;
  // The difference of two finite doubles can overflow.
  if (std::isinf(high - low)) return (value / 2 - low / 2) / (high / 2 - low / 2);
  return (value - low) / (high - low);
}

}  // namespace headrace
