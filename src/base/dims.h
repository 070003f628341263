// Dims, and the arithmetic of shapes and strides.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/fail.h"
#include "headrace/view.h"

namespace headrace {

// The most axes that an array may have. It is also HDF5's limit.
inline constexpr int kMaxRank = 32;

// A number for each axis. Unlike Shape it never allocates, so loops over tiny chunks stay cheap.
class Dims {
 public:
  // Only the first rank() numbers are ever set, read or copied.
  Dims() {}  // NOLINT(modernize-use-equals-default): that would zero them all.
  Dims(int rank, std::int64_t value) : rank_(rank) { std::fill_n(begin(), rank, value); }
  explicit Dims(const Shape& shape) : rank_(static_cast<int>(shape.size())) {
    HEADRACE_ASSERT(shape.size() <= kMaxRank);
    std::ranges::copy(shape, begin());
  }
  Dims(const Dims& other) { *this = other; }
  Dims& operator=(const Dims& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    rank_ = other.rank_;
    for (int axis = 0; axis < rank_; ++axis) values_[axis] = other.values_[axis];
    return *this;
  }

  int rank() const { return rank_; }
  std::int64_t& operator[](int axis) { return values_[axis]; }
  std::int64_t operator[](int axis) const { return values_[axis]; }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return begin() + rank_; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return begin() + rank_; }

  void insert(int axis, std::int64_t value) {
    HEADRACE_ASSERT(rank_ < kMaxRank);
    for (int i = rank_++; i > axis; --i) values_[i] = values_[i - 1];
    values_[axis] = value;
  }
  void push_back(std::int64_t value) { insert(rank_, value); }

  std::int64_t product() const {
    // Unsigned, because the other extents of an empty array may be anything.
    std::uint64_t result = 1;
    for (const std::int64_t value : *this) result *= static_cast<std::uint64_t>(value);
    return static_cast<std::int64_t>(result);
  }
  Shape to_shape() const { return {begin(), end()}; }

  friend bool operator==(const Dims& a, const Dims& b) { return std::ranges::equal(a, b); }

 private:
  int rank_ = 0;
  std::array<std::int64_t, kMaxRank> values_;
};

// The Dims whose value on each axis is value(axis).
template <typename F>
Dims each_axis(int rank, const F& value) {
  Dims result(rank, 0);
  for (int axis = 0; axis < rank; ++axis) result[axis] = value(axis);
  return result;
}

inline std::int64_t dot(const Dims& a, const Dims& b) {
  std::int64_t sum = 0;
  for (int axis = 0; axis < a.rank(); ++axis) sum += a[axis] * b[axis];
  return sum;
}

// The strides of a dense block whose axes, slowest first, are `order`.
inline Dims dense_strides(const Dims& shape, const Dims& order, std::int64_t unit = 1) {
  Dims strides(shape.rank(), 0);
  for (int i = shape.rank() - 1; i >= 0; --i) {
    const auto axis = static_cast<int>(order[i]);
    strides[axis] = unit;
    unit *= shape[axis];
  }
  return strides;
}

inline Dims c_order(int rank) {
  return each_axis(rank, [](int axis) { return axis; });
}

inline Dims c_strides(const Dims& shape, std::int64_t unit = 1) {
  return dense_strides(shape, c_order(shape.rank()), unit);
}

// The axes from the largest stride to the smallest.
inline Dims slowest_first(const Dims& strides) {
  Dims order;
  for (int axis = 0; axis < strides.rank(); ++axis) {
    int at = axis;
    while (at > 0 && strides[static_cast<int>(order[at - 1])] < strides[axis]) --at;
    order.insert(at, axis);
  }
  return order;
}

// The position in `shape` that has this number in C order.
inline Dims unravel(std::int64_t number, const Dims& shape) {
  Dims position(shape.rank(), 0);
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    position[axis] = number % shape[axis];
    number /= shape[axis];
  }
  return position;
}

}  // namespace headrace
