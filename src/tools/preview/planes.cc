#include "tools/preview/planes.h"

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

// Folds the values into the planes as they arrive, so a projection holds no more than a slice.
class PlaneReceiver final : public Receiver {
 public:
  PlaneReceiver(const Frame& frame, const Reduction& reduction)
      : frame_(frame),
        reduction_(reduction),
        type_(frame.region.metadata->type),
        along_(std::max(frame.roles.columns, 0)),
        strides_(frame.region.count.rank(), 0),
        values_(static_cast<std::size_t>(frame.pixels() * frame.extent(frame.roles.channels)),
                kNoValue),
        weights_(reduction.projection == Projection::mean ? values_.size() : 0) {
    const Roles& roles = frame.roles;
    if (roles.channels >= 0) strides_[roles.channels] = frame.pixels();
    if (roles.rows >= 0) strides_[roles.rows] = frame.extent(roles.columns);
    strides_[along_] = 1;
  }

  void put(const Box& box, const Values& values) override { take(box, values, 1); }

  void absent(const Box& box) override {
    Box flat = box;
    const int depth = frame_.roles.depth;
    if (depth >= 0) flat.hi[depth] = flat.lo[depth] + 1;
    take(flat, repeated(frame_.region.metadata->fill.value().data(), box.rank()),
         depth >= 0 ? static_cast<double>(box.extent(depth)) : 1);
  }

  // What has been folded in cannot be taken out, so those pixels need their whole depth again.
  void again(const Box& box) override {
    Box& stale = stale_ ? *stale_ : stale_.emplace(box);
    const Box all = frame_.region.all();
    for (int axis = 0; axis < box.rank(); ++axis) {
      const Box& wanted = axis == frame_.roles.depth ? all : box;
      stale.lo[axis] = std::min(stale.lo[axis], wanted.lo[axis]);
      stale.hi[axis] = std::max(stale.hi[axis], wanted.hi[axis]);
    }
  }

  // Empties those pixels, and gives what must be read for them.
  std::optional<Box> drop_stale() {
    if (!stale_) return std::nullopt;
    Dims pixels = stale_->shape();
    if (frame_.roles.depth >= 0) pixels[frame_.roles.depth] = 1;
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

  void take(const Box& box, const Values& values, double weight) {
    Dims lines = box.shape();
    lines[along_] = 1;
    Values line = values;
    line.strides = Dims(1, values.strides[along_]);
    Batch batch;
    for (std::int64_t number = 0; number < lines.product(); ++number) {
      const Dims point = unravel(number, lines);
      const std::int64_t first = dot(box.lo, strides_) + dot(point, strides_);
      const std::int64_t row = first / frame_.extent(frame_.roles.columns);
      for (std::int64_t i = 0; i < box.extent(along_); i += std::ssize(batch)) {
        const std::int64_t count =
            std::min<std::int64_t>(box.extent(along_) - i, std::ssize(batch));
        line.offset = values.offset + dot(point, values.strides) + i * line.strides[0];
        convert(line, count, batch);
        const std::scoped_lock lock(locks_[static_cast<std::size_t>(row) % locks_.size()]);
        fold(std::span(batch).first(static_cast<std::size_t>(count)), weight, first + i);
      }
    }
  }

  void convert(const Values& line, std::int64_t count, Batch& numbers) const {
    std::array<std::byte, sizeof numbers> whole;
    const auto size = static_cast<std::int64_t>(type_.size);
    copy_values({.planes = {whole.data()}, .strides = Dims(1, size)}, line, Dims(1, count), type_);
    if (reduction_.labels && size == 8) {
      for (std::int64_t i = 0; i < count; ++i) {
        const auto id = load<std::uint64_t>(&whole[i * size]);
        numbers[i] = static_cast<double>((id & ((std::uint64_t{1} << 52) - 1)) ^ (id >> 52 << 40));
      }
      return;
    }
    cast_numbers({type_.kind, type_.size}, whole.data(), kDouble, numbers.data(),
                 static_cast<std::size_t>(count));
  }

  void fold(std::span<const double> numbers, double weight, std::int64_t first) {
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

  const Frame& frame_;
  const Reduction& reduction_;
  const DataType& type_;
  const int along_;
  Dims strides_;
  std::optional<Box> stale_;
  std::array<std::mutex, 61> locks_;  // Each guards some rows of the two below.
  std::vector<double> values_;
  std::vector<double> weights_;
};

}  // namespace

std::vector<double> read_planes(const Frame& frame, const Reduction& reduction, std::uint64_t held,
                                JobGroup& jobs) {
  PlaneReceiver receiver(frame, reduction);
  const std::shared_ptr<Store>& store = frame.level.state().store;
  // The first attempt reads all, and each later one what a writer replaced during the one before.
  std::optional<Box> stale;
  retry_on_conflict(*store, {}, jobs.call(), [&] {
    if (stale) {
      const auto only_stale = [&]() -> ReadRequest::NextBox {
        return [walk = Walk::whole(*stale)](Box& box) mutable { return walk.next(box); };
      };
      read_stored(frame.region, store, receiver, jobs, {.boxes = only_stale, .held = held});
    } else {
      read_stored(frame.region, store, receiver, jobs, {.held = held});
    }
    stale = receiver.drop_stale();
    return !stale;
  });
  return std::move(receiver).finish();
}

}  // namespace headrace::previewing
