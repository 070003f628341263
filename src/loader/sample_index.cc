#include "loader/sample_index.h"

#include <ranges>

#include "base/bytes.h"

namespace headrace::loading {

void SampleIndex::add(const Dims& counts) {
  constexpr std::int64_t kMaxSamples = std::int64_t{1} << 62;
  if (counts.product() > kMaxSamples - size()) {
    fail(ErrorKind::invalid_argument, "these stores hold too many samples to number");
  }
  firsts_.push_back(size() + counts.product());
  counts_.insert(counts_.end(), counts.begin(), counts.end());
}

Dims SampleIndex::counts(std::size_t store) const {
  return each_axis(rank_, [&](int axis) { return counts_[store * rank_ + axis]; });
}

std::size_t SampleIndex::store_of(std::int64_t sample) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(firsts_, sample) - firsts_.begin() - 1);
}

ChunkGroups::ChunkGroups(const SampleIndex& samples, FunctionRef<Dims(std::size_t)> extents)
    : samples_(samples), group_index_(samples.rank()), group_shapes_(samples.rank()) {
  const int rank = samples.rank();
  for (std::size_t store = 0; store < samples.stores(); ++store) {
    const Dims counts = samples.counts(store);
    const Dims given = extents(store);
    const Dims group_shape = each_axis(rank, [&](int axis) {
      return counts.product() == 0 ? 1 : std::clamp<std::int64_t>(given[axis], 1, counts[axis]);
    });
    group_shapes_.add(group_shape);
    group_index_.add(
        each_axis(rank, [&](int axis) { return ceil_div(counts[axis], group_shape[axis]); }));
    if (counts.product() == 0) continue;
    max_size_ = std::max(max_size_, group_shape.product());
    const Dims last = each_axis(rank, [&](int axis) { return group_shape[axis] - 1; });
    max_span_ = std::max(max_span_, dot(last, c_strides(counts)) + 1);
  }
}

std::int64_t ChunkGroups::ChunkGroup::count_before(std::int64_t number) const {
  if (number <= first) return 0;
  const std::int64_t last = size() - 1;
  if (number > sample(last)) return last + 1;
  return *std::ranges::partition_point(std::views::iota(std::int64_t{0}, last + 1),
                                       [&](std::int64_t i) { return sample(i) < number; });
}

ChunkGroups::ChunkGroup ChunkGroups::at(std::int64_t number) const {
  const std::size_t store = group_index_.store_of(number);
  const Dims counts = samples_.counts(store);
  const Dims position = group_index_.position(store, number);
  ChunkGroup group = {samples_.first(store), extents(store), c_strides(counts)};
  for (int axis = 0; axis < counts.rank(); ++axis) {
    const std::int64_t start = position[axis] * group.extents[axis];
    group.first += start * group.strides[axis];
    group.extents[axis] = std::min(group.extents[axis], counts[axis] - start);
  }
  return group;
}

std::int64_t ChunkGroups::first_sample_of(std::int64_t sample) const {
  const std::size_t store = samples_.store_of(sample);
  const Dims position = samples_.position(store, sample);
  const Dims group_shape = extents(store);
  const Dims within =
      each_axis(group_shape.rank(), [&](int axis) { return position[axis] % group_shape[axis]; });
  return sample - dot(within, c_strides(samples_.counts(store)));
}

}  // namespace headrace::loading
