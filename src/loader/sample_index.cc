#include "loader/sample_index.h"

#include "base/bytes.h"

namespace headrace::loading {

void Numbering::add(const Dims& counts) {
  constexpr std::int64_t kMost = std::int64_t{1} << 62;
  if (counts.product() > kMost - size()) {
    fail(ErrorKind::invalid_argument, "these stores hold too many samples to number");
  }
  firsts_.push_back(size() + counts.product());
  counts_.insert(counts_.end(), counts.begin(), counts.end());
}

Dims Numbering::counts(std::size_t store) const {
  return each_axis(rank_, [&](int axis) { return counts_[store * rank_ + axis]; });
}

std::size_t Numbering::store_of(std::int64_t sample) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(firsts_, sample) - firsts_.begin() - 1);
}

Cells::Cells(const Numbering& samples, FunctionRef<Dims(std::size_t)> extents)
    : samples_(samples), cells_(samples.rank()), extents_(samples.rank()) {
  const int rank = samples.rank();
  for (std::size_t store = 0; store < samples.stores(); ++store) {
    const Dims counts = samples.counts(store);
    const Dims given = extents(store);
    const Dims cell = each_axis(rank, [&](int axis) {
      return counts.product() == 0 ? 1 : std::clamp<std::int64_t>(given[axis], 1, counts[axis]);
    });
    extents_.add(cell);
    cells_.add(each_axis(rank, [&](int axis) { return ceil_div(counts[axis], cell[axis]); }));
    if (counts.product() == 0) continue;
    largest_ = std::max(largest_, cell.product());
    const Dims last = each_axis(rank, [&](int axis) { return cell[axis] - 1; });
    reach_ = std::max(reach_, dot(last, c_strides(counts)) + 1);
  }
}

Cells::Cell Cells::at(std::int64_t number) const {
  const std::size_t store = cells_.store_of(number);
  const Dims counts = samples_.counts(store);
  const Dims position = cells_.position(store, number);
  Cell cell = {samples_.first(store), extents(store), c_strides(counts)};
  for (int axis = 0; axis < counts.rank(); ++axis) {
    const std::int64_t start = position[axis] * cell.extents[axis];
    cell.first += start * cell.strides[axis];
    cell.extents[axis] = std::min(cell.extents[axis], counts[axis] - start);
  }
  return cell;
}

std::int64_t Cells::leader_of(std::int64_t sample) const {
  const std::size_t store = samples_.store_of(sample);
  const Dims position = samples_.position(store, sample);
  const Dims cell = extents(store);
  const Dims within = each_axis(cell.rank(), [&](int axis) { return position[axis] % cell[axis]; });
  return sample - dot(within, c_strides(samples_.counts(store)));
}

}  // namespace headrace::loading
