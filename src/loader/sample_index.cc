#include "loader/sample_index.h"

#include "base/bytes.h"

namespace headrace::loading {

void SampleIndex::add(const Dims& counts) {
  constexpr std::int64_t kMost = std::int64_t{1} << 62;
  if (counts.product() > kMost - size()) {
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
    : samples_(samples), chunk_groups_(samples.rank()), extents_(samples.rank()) {
  const int rank = samples.rank();
  for (std::size_t store = 0; store < samples.stores(); ++store) {
    const Dims counts = samples.counts(store);
    const Dims given = extents(store);
    const Dims chunk_group = each_axis(rank, [&](int axis) {
      return counts.product() == 0 ? 1 : std::clamp<std::int64_t>(given[axis], 1, counts[axis]);
    });
    extents_.add(chunk_group);
    chunk_groups_.add(
        each_axis(rank, [&](int axis) { return ceil_div(counts[axis], chunk_group[axis]); }));
    if (counts.product() == 0) continue;
    largest_ = std::max(largest_, chunk_group.product());
    const Dims last = each_axis(rank, [&](int axis) { return chunk_group[axis] - 1; });
    reach_ = std::max(reach_, dot(last, c_strides(counts)) + 1);
  }
}

ChunkGroups::ChunkGroup ChunkGroups::at(std::int64_t number) const {
  const std::size_t store = chunk_groups_.store_of(number);
  const Dims counts = samples_.counts(store);
  const Dims position = chunk_groups_.position(store, number);
  ChunkGroup chunk_group = {samples_.first(store), extents(store), c_strides(counts)};
  for (int axis = 0; axis < counts.rank(); ++axis) {
    const std::int64_t start = position[axis] * chunk_group.extents[axis];
    chunk_group.first += start * chunk_group.strides[axis];
    chunk_group.extents[axis] = std::min(chunk_group.extents[axis], counts[axis] - start);
  }
  return chunk_group;
}

std::int64_t ChunkGroups::leader_of(std::int64_t sample) const {
  const std::size_t store = samples_.store_of(sample);
  const Dims position = samples_.position(store, sample);
  const Dims chunk_group = extents(store);
  const Dims within =
      each_axis(chunk_group.rank(), [&](int axis) { return position[axis] % chunk_group[axis]; });
  return sample - dot(within, c_strides(samples_.counts(store)));
}

}  // namespace headrace::loading
