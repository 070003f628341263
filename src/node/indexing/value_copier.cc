#include <array>
#include <cstring>

#include "node/indexing/picked_region.h"

namespace headrace {
namespace {

// For a smaller block, copying the values one by one is quicker than setting up a kernel.
constexpr std::int64_t kMinBlockValues = 32;

}  // namespace

// Copies the picked values in one box between the array's memory ("stored") and the caller's.
//
// It recurses over the axes of the result, and carries the offset on each side. A slice contributes
// its part of the box, and a set of points contributes those that lie in the box. The axes from
// `block_depth_` on are all slices, and one kernel call copies them as a block. If that block would
// be too small, the recursion goes down to single values instead. `to_` and `from_` always have the
// strides of the block, and their offsets are set before each copy.
class PickedRegion::ValueCopier {
 public:
  // For a read, `from` is the array's side and `to` is the caller's. For a write it is the reverse.
  ValueCopier(const PickedRegion& picked, const Box& box, bool is_read, const MutableValues& to,
              const Values& from, StringArena* characters)
      : result_axes_(picked.result_axes_),
        type_(picked.region_.metadata->type),
        box_(box),
        is_read_(is_read),
        characters_(characters),
        to_(to),
        from_(from),
        stored_strides_(is_read ? from.strides : to.strides),
        swap_mask_(to.swapped != from.swapped ? type_.swap_size() - 1 : 0),
        plain_(!to.split && !from.split && swap_mask_ == 0) {
    for (std::size_t depth = 0; depth < result_axes_.size(); ++depth) {
      if (result_axes_[depth].points == nullptr) continue;
      candidates_[depth] = result_axes_[depth].points->range_around(box);
      block_depth_ = depth + 1;
    }
    Dims stored;
    Dims caller;
    for (const ResultAxis& result_axis : std::span(result_axes_).subspan(block_depth_)) {
      block_.push_back(box.extent(result_axis.axis));
      stored.push_back(stored_strides_[result_axis.axis]);
      caller.push_back(result_axis.stride);
      block_start_ += box.lo[result_axis.axis] * result_axis.stride;
    }
    if (block_.product() < kMinBlockValues) {
      block_depth_ = result_axes_.size();
      block_ = stored = caller = Dims(1, 1);
      block_start_ = 0;
    }
    to_.strides = is_read ? caller : stored;
    from_.strides = is_read ? stored : caller;
  }

  void run() {
    const std::int64_t caller = is_read_ ? to_.offset : from_.offset;
    copy_axis(0, is_read_ ? from_.offset : to_.offset, caller + block_start_);
  }

 private:
  void copy_axis(std::size_t depth, std::int64_t stored, std::int64_t caller) {
    const ResultAxis& result_axis = result_axes_[depth];
    if (result_axis.points == nullptr) {
      for (std::int64_t j = 0; j < box_.extent(result_axis.axis); ++j) {
        descend(depth + 1, stored + j * stored_strides_[result_axis.axis],
                caller + (box_.lo[result_axis.axis] + j) * result_axis.stride);
      }
      return;
    }
    for (const SortedPoints::Point& point : candidates_[depth]) {
      std::int64_t at = stored;
      bool inside = true;
      for (const SortedPoints::List& list : result_axis.points->lists()) {
        const std::int64_t j = result_axis.points->coordinate(list, point) - box_.lo[list.axis];
        inside = inside && j >= 0 && j < box_.extent(list.axis);
        if (inside) at += j * stored_strides_[list.axis];
      }
      if (inside) descend(depth + 1, at, caller + point.number * result_axis.stride);
    }
  }

  void descend(std::size_t depth, std::int64_t stored, std::int64_t caller) {
    if (depth < block_depth_) return copy_axis(depth, stored, caller);
    to_.offset = is_read_ ? caller : stored;
    from_.offset = is_read_ ? stored : caller;
    if (depth == result_axes_.size()) {
      copy_value();
    } else {
      copy_values(to_, from_, block_, type_);
    }
    if (characters_ != nullptr) characters_->keep(to_, block_);
  }

  void copy_value() const {
    std::byte* const to = to_.planes[0] + to_.offset;
    const std::byte* const from = from_.planes[0] + from_.offset;
    if (!plain_) {
      for (std::size_t k = 0; k < type_.size; ++k) {
        const std::size_t source = k ^ swap_mask_;
        std::byte& target = to_.split ? to_.planes[k][to_.offset] : to[k];
        target = from_.split ? from_.planes[source][from_.offset] : from[source];
      }
      return;
    }
    // With a constant size, memcpy compiles to a single move.
    switch (type_.size) {
      case 1:
        std::memcpy(to, from, 1);
        break;
      case 2:
        std::memcpy(to, from, 2);
        break;
      case 4:
        std::memcpy(to, from, 4);
        break;
      case 8:
        std::memcpy(to, from, 8);
        break;
      default:
        std::memcpy(to, from, type_.size);
    }
  }

  const std::vector<ResultAxis>& result_axes_;
  const DataType& type_;
  const Box& box_;
  const bool is_read_;
  StringArena* const characters_;
  MutableValues to_;
  Values from_;
  const Dims stored_strides_;
  const std::size_t swap_mask_;  // XOR with this turns a byte's index into the other byte order.
  const bool plain_;             // Neither side has byte planes, and no bytes are swapped.
  std::array<SortedPoints::Range, kMaxRank> candidates_;
  std::size_t block_depth_ = 0;  // The first axis of the block.
  Dims block_;
  std::int64_t block_start_ = 0;  // The block's offset in the caller's values.
};

void PickedRegion::gather(const Box& box, const Values& stored, const MutableValues& result,
                          StringArena* characters) const {
  ValueCopier(*this, box, /*is_read=*/true, result, stored, characters).run();
}

void PickedRegion::scatter(const Box& box, const MutableValues& stored, const Values& given) const {
  ValueCopier(*this, box, /*is_read=*/false, stored, given, nullptr).run();
}

}  // namespace headrace
