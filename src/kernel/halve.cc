#include "kernel/halve.h"

#include <algorithm>
#include <bit>

#include "kernel/halve_loops.h"

namespace headrace {
namespace {

// For booleans both rules give the same. The mean is vectorised, and the mode knows markers.
Halving::Rule rule_for(const Halving& halving, const DataType& type) {
  if (type.kind != DataType::Kind::boolean) return halving.rule;
  return halving.missing.empty() ? Halving::Rule::mean : Halving::Rule::mode;
}

// Cuts a box into batches and reduces them. An odd edge makes batches of its own, with fewer taps.
class BoxHalver {
 public:
  BoxHalver(const MutableValues& to, const Values& from, const Dims& shape, const Halving& halving,
            const DataType& type)
      : to_(to),
        from_(from),
        shape_(shape),
        factors_(halving.factors),
        type_(type),
        markers_(halving.missing),
        rule_(rule_for(halving, type)),
        size_(static_cast<std::int64_t>(type.size)),
        to_planes_(to.split ? type.size : 1),
        from_planes_(from.split ? type.size : 1),
        last_(shape.rank() - 1),
        row_axis_(last_ - 1) {
    while (row_axis_ > 0 && shape[row_axis_] <= factors_[row_axis_]) --row_axis_;
  }

  // `batch` has the taps of the axes before this one.
  void walk(int axis, std::int64_t to, std::int64_t from, HalvingBatch batch) const {
    const std::int64_t factor = factors_[axis];
    const std::int64_t full = shape_[axis] / factor;
    const auto visit = [&](std::int64_t first, std::int64_t count, bool paired) {
      if (count == 0) return;
      const std::int64_t to_step = to_.strides[axis];
      const std::int64_t from_step = factor * from_.strides[axis];
      HalvingBatch inner = batch;
      if (axis == last_) {
        inner.rows.length = count;
        inner.paired = paired;
        return reduce(to + first * to_step, from + first * from_step, inner);
      }
      for (int i = 0; paired && i < batch.tap_count; ++i) {
        inner.taps[inner.tap_count++] = batch.taps[i] + from_.strides[axis];
      }
      if (axis == row_axis_) {
        inner.rows = {count, 0, to_step, from_step};
        count = 1;
      }
      for (std::int64_t i = first; i < first + count; ++i) {
        walk(axis + 1, to + i * to_step, from + i * from_step, inner);
      }
    };
    visit(0, full, factor == 2);
    visit(full, shape_[axis] % factor, false);
  }

 private:
  // Results are staged in blocks of this size, and their sources take up to eight times as much.
  // Both are on the stack, and together fit the L1 cache.
  static constexpr std::int64_t kStagingBytes = 2048;

  void reduce(std::int64_t to, std::int64_t from, const HalvingBatch& batch) const {
    if (rule_ == Halving::Rule::mean && to_planes_ == from_planes_) {
      std::array<std::byte*, 8> targets;
      std::array<const std::byte*, 8> sources;
      for (std::size_t k = 0; k < to_planes_; ++k) {
        targets[k] = to_.planes[k] + to;
        sources[k] = from_.planes[k] + from;
      }
      if (average_vectors(targets.data(), sources.data(), to_planes_, batch, markers_, type_))
        return;
    }
    if (to_planes_ == 1 && from_planes_ == 1) {
      return halve_scalar(to_.planes[0] + to, from_.planes[0] + from, batch, rule_, markers_,
                          type_);
    }
    const Rows& all = batch.rows;
    const std::int64_t length = std::min(all.length, kStagingBytes / size_);
    const std::int64_t count = kStagingBytes / size_ / length;
    const std::int64_t to_unit = to_planes_ > 1 ? 1 : size_;
    const std::int64_t from_unit = (from_planes_ > 1 ? 1 : size_) * (batch.paired ? 2 : 1);
    HalvingBatch block = batch;
    for (std::int64_t row = 0; row < all.count; row += count) {
      for (std::int64_t i = 0; i < all.length; i += length) {
        block.rows.count = std::min(count, all.count - row);
        block.rows.length = std::min(length, all.length - i);
        reduce_staged(to + row * all.to_stride + i * to_unit,
                      from + row * all.from_stride + i * from_unit, block);
      }
    }
  }

  // Joins the values, reduces them whole, and splits the results, as far as each side needs it.
  void reduce_staged(std::int64_t to, std::int64_t from, HalvingBatch block) const {
    alignas(64) std::array<std::byte, 8 * kStagingBytes> joined;
    alignas(64) std::array<std::byte, kStagingBytes> results;
    const Rows rows = block.rows;
    const std::byte* source = from_.planes[0] + from;
    if (from_planes_ > 1) {
      const std::int64_t length = rows.length * (block.paired ? 2 : 1);
      for (int i = 0; i < block.tap_count; ++i) {
        const std::int64_t at = i * rows.count * length * size_;
        join_rows(joined.data() + at, from_.planes.data(), from + block.taps[i],
                  {rows.count, length, length * size_, rows.from_stride}, type_.size);
        block.taps[i] = at;
      }
      source = joined.data();
      block.rows.from_stride = length * size_;
    }
    std::byte* const target = to_planes_ > 1 ? results.data() : to_.planes[0] + to;
    if (to_planes_ > 1) block.rows.to_stride = rows.length * size_;
    if (rule_ != Halving::Rule::mean ||
        !average_vectors(&target, &source, 1, block, markers_, type_)) {
      halve_scalar(target, source, block, rule_, markers_, type_);
    }
    if (to_planes_ > 1) {
      split_rows(to_.planes.data(), to, target,
                 {rows.count, rows.length, rows.to_stride, block.rows.to_stride}, type_.size);
    }
  }

  const MutableValues& to_;
  const Values& from_;
  const Dims& shape_;
  const Dims& factors_;
  const DataType& type_;
  const Bytes markers_;
  const Halving::Rule rule_;
  const std::int64_t size_;
  const std::size_t to_planes_;
  const std::size_t from_planes_;
  const int last_;
  int row_axis_;
};

}  // namespace

bool can_halve(const DataType& type) {
  using enum DataType::Kind;
  return (type.kind == boolean || type.kind == signed_integer || type.kind == unsigned_integer ||
          type.kind == floating) &&
         std::has_single_bit(type.size) && type.size <= 8;
}

void halve(const MutableValues& to, const Values& from, const Dims& shape, const Halving& halving,
           const DataType& type) {
  const auto halved_axes = std::ranges::count(halving.factors, 2);
  HEADRACE_ASSERT(can_halve(type) && halved_axes <= 3);
  HEADRACE_ASSERT(halved_axes + std::ranges::count(halving.factors, 1) == shape.rank());
  if (shape.product() == 0) return;
  if (halved_axes == 0) return copy_values(to, from, shape, type);
  DataType number = type;
  if (halving.as_unsigned && type.kind == DataType::Kind::signed_integer) {
    number.kind = DataType::Kind::unsigned_integer;
  }
  BoxHalver(to, from, shape, halving, number)
      .walk(0, to.offset, from.offset, {.rows = {1, 0, 0, 0}});
}

}  // namespace headrace
