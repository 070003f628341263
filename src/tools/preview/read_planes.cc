#include "tools/preview/read_planes.h"

#include <array>
#include <cmath>
#include <limits>
#include <mutex>
#include <utility>

#include "cache/cached_read.h"
#include "codec/numbers.h"
#include "node/array_state.h"
#include "store/retry_on_conflict.h"

namespace headrace::previewing {
namespace {

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

// Accumulates values into the planes as they arrive, so a projection needs no memory for its depth.
//
// Invariants:
// - Workers deliver boxes concurrently, and in a projection several boxes cover the same pixel.
//   Each row is therefore updated under one of the striped locks.
// - A pixel is NaN until it gets a value. For a mean it holds the weighted sum until finish(), and
//   otherwise the maximum.
// - A value cannot be taken out of a sum or a maximum. If an object is replaced during the read,
//   its pixels are marked as stale, and are reset and read again over the whole depth.
class PlaneReceiver final : public Receiver {
 public:
  PlaneReceiver(const ImageSlice& slice, const Reduction& reduction)
      : slice_(slice),
        reduction_(reduction),
        type_(slice.region.metadata->type),
        column_axis_(std::max(slice.roles.columns, 0)),
        strides_(slice.region.count.rank(), 0),
        values_(static_cast<std::size_t>(slice.pixels() * slice.extent(slice.roles.channels)),
                kNoValue),
        weights_(reduction.projection == Projection::mean ? values_.size() : 0) {
    const AxisRoles& roles = slice.roles;
    if (roles.channels >= 0) strides_[roles.channels] = slice.pixels();
    if (roles.rows >= 0) strides_[roles.rows] = slice.extent(roles.columns);
    strides_[column_axis_] = 1;
  }

  void put(const Box& box, const Values& values) override { add_box(box, values, 1); }

  // An absent box is all fill, so it is accumulated as one plane, weighted by its depth.
  void absent(const Box& box) override {
    Box flat = box;
    const int depth = slice_.roles.depth;
    if (depth >= 0) flat.hi[depth] = flat.lo[depth] + 1;
    add_box(flat, repeated(slice_.region.metadata->fill.value().data(), box.rank()),
            depth >= 0 ? static_cast<double>(box.extent(depth)) : 1);
  }

  // Extends the stale box to cover `box` over the whole depth.
  void again(const Box& box) override {
    Box& stale = stale_ ? *stale_ : stale_.emplace(box);
    const Box all = slice_.region.all();
    for (int axis = 0; axis < box.rank(); ++axis) {
      const Box& wanted = axis == slice_.roles.depth ? all : box;
      stale.lo[axis] = std::min(stale.lo[axis], wanted.lo[axis]);
      stale.hi[axis] = std::max(stale.hi[axis], wanted.hi[axis]);
    }
  }

  // Resets the stale pixels, and returns the box that must be read again for them.
  std::optional<Box> reset_stale() {
    if (!stale_) return std::nullopt;
    Dims pixels = stale_->shape();
    if (slice_.roles.depth >= 0) pixels[slice_.roles.depth] = 1;
    for (std::int64_t number = 0; number < pixels.product(); ++number) {
      const auto at = static_cast<std::size_t>(dot(stale_->lo, strides_) +
                                               dot(unravel(number, pixels), strides_));
      values_[at] = kNoValue;
      if (!weights_.empty()) weights_[at] = 0;
    }
    return std::exchange(stale_, std::nullopt);
  }

  std::vector<double> finish() && {
    for (std::size_t i = 0; i < weights_.size(); ++i) values_[i] /= weights_[i];
    return std::move(values_);
  }

 private:
  using Batch = std::array<double, kNumberBatch>;

  void add_box(const Box& box, const Values& values, double weight) {
    Dims lines = box.shape();
    lines[column_axis_] = 1;
    Values line = values;
    line.strides = Dims(1, values.strides[column_axis_]);
    Batch batch;
    for (std::int64_t number = 0; number < lines.product(); ++number) {
      const Dims point = unravel(number, lines);
      const std::int64_t first = dot(box.lo, strides_) + dot(point, strides_);
      const std::int64_t row = first / slice_.extent(slice_.roles.columns);
      for (std::int64_t i = 0; i < box.extent(column_axis_); i += std::ssize(batch)) {
        const std::int64_t count =
            std::min<std::int64_t>(box.extent(column_axis_) - i, std::ssize(batch));
        line.offset = values.offset + dot(point, values.strides) + i * line.strides[0];
        convert(line, count, batch);
        const std::scoped_lock lock(locks_[static_cast<std::size_t>(row) % locks_.size()]);
        accumulate(std::span(batch).first(static_cast<std::size_t>(count)), weight, first + i);
      }
    }
  }

  void convert(const Values& line, std::int64_t count, Batch& numbers) const {
    std::array<std::byte, sizeof numbers> packed;
    const auto size = static_cast<std::int64_t>(type_.size);
    copy_values({.planes = {packed.data()}, .strides = Dims(1, size)}, line, Dims(1, count), type_);
    if (reduction_.labels && size == 8) {
      for (std::int64_t i = 0; i < count; ++i) {
        const auto id = load<std::uint64_t>(&packed[i * size]);
        // Folds the top 12 bits into the low 52, which a double holds exactly.
        numbers[i] = static_cast<double>((id & ((std::uint64_t{1} << 52) - 1)) ^ (id >> 52 << 40));
      }
      return;
    }
    cast_numbers({type_.kind, type_.size}, packed.data(), kDouble, numbers.data(),
                 static_cast<std::size_t>(count));
  }

  void accumulate(std::span<const double> numbers, double weight, std::int64_t first) {
    const double missing = reduction_.missing.value_or(kNoValue);
    auto at = static_cast<std::size_t>(first);
    for (const double number : numbers) {
      double& value = values_[at++];
      if (std::isnan(number) || number == missing) continue;
      if (weights_.empty()) {
        value = value > number ? value : number;
      } else {
        value = (weights_[at - 1] > 0 ? value : 0) + weight * number;
        weights_[at - 1] += weight;
      }
    }
  }

  const ImageSlice& slice_;
  const Reduction& reduction_;
  const DataType& type_;
  const int column_axis_;  // The axis of the picture's columns, or 0 if there is none.
  Dims strides_;           // The stride of each axis in `values_`. It is zero for the depth.
  std::optional<Box> stale_;
  // Row r of `values_` and `weights_` is guarded by lock r % 61. A prime count spreads boxes that
  // start at multiples of a chunk's height over different locks.
  std::array<std::mutex, 61> locks_;
  std::vector<double> values_;
  std::vector<double> weights_;
};

}  // namespace

std::vector<double> read_planes(const ImageSlice& slice, const Reduction& reduction,
                                std::uint64_t held, JobGroup& jobs) {
  PlaneReceiver receiver(slice, reduction);
  const std::shared_ptr<Store>& store = slice.level.state().store;
  // The first attempt reads everything. Each later one reads what a writer replaced during the
  // attempt before it.
  std::optional<Box> stale;
  retry_on_conflict(*store, {}, jobs.call(), [&] {
    if (stale) {
      const auto only_stale = [&]() -> ReadRequest::NextBox {
        return [walk = Walk::whole(*stale)](Box& box) mutable { return walk.next(box); };
      };
      read_stored(slice.region, store, receiver, jobs, {.boxes = only_stale, .held = held});
    } else {
      read_stored(slice.region, store, receiver, jobs, {.held = held});
    }
    stale = receiver.reset_stale();
    return !stale;
  });
  return std::move(receiver).finish();
}

}  // namespace headrace::previewing
