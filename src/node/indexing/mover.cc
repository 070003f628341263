#include <array>
#include <cstring>

#include "node/indexing/picked.h"

namespace headrace {
namespace {

// Fewer values are moved sooner one by one than by a kernel.
constexpr std::int64_t kSmallestMovedBlock = 32;

}  // namespace

// Loops over the picked values in one box, a level at a time, with their offsets on both sides.
class Picked::Mover {
 public:
  // `to` or `from` is the array's side, as `read_plan` says, and the other is the caller's.
  Mover(const Picked& picked, const Box& box, bool read_plan, const MutableValues& to,
        const Values& from, StringArena* characters)
      : levels_(picked.levels_),
        type_(picked.region_.metadata->type),
        box_(box),
        read_plan_(read_plan),
        characters_(characters),
        to_(to),
        from_(from),
        stored_strides_(read_plan ? from.strides : to.strides),
        swap_mask_(to.swapped != from.swapped ? type_.swap_size() - 1 : 0),
        plain_(!to.split && !from.split && swap_mask_ == 0) {
    for (std::size_t depth = 0; depth < levels_.size(); ++depth) {
      if (levels_[depth].points == nullptr) continue;
      near_[depth] = levels_[depth].points->near(box);
      block_depth_ = depth + 1;
    }
    Dims stored;
    Dims own;
    for (const Level& level : std::span(levels_).subspan(block_depth_)) {
      block_.push_back(box.extent(level.axis));
      stored.push_back(stored_strides_[level.axis]);
      own.push_back(level.stride);
      block_start_ += box.lo[level.axis] * level.stride;
    }
    if (block_.product() < kSmallestMovedBlock) {
      block_depth_ = levels_.size();
      block_ = stored = own = Dims(1, 1);
      block_start_ = 0;
    }
    to_.strides = read_plan ? own : stored;
    from_.strides = read_plan ? stored : own;
  }

  void run() {
    const std::int64_t own = read_plan_ ? to_.offset : from_.offset;
    move(0, read_plan_ ? from_.offset : to_.offset, own + block_start_);
  }

 private:
  void move(std::size_t depth, std::int64_t stored, std::int64_t own) {
    const Level& level = levels_[depth];
    if (level.points == nullptr) {
      for (std::int64_t j = 0; j < box_.extent(level.axis); ++j) {
        descend(depth + 1, stored + j * stored_strides_[level.axis],
                own + (box_.lo[level.axis] + j) * level.stride);
      }
      return;
    }
    for (const Points::Point& point : near_[depth]) {
      std::int64_t at = stored;
      bool inside = true;
      for (const Points::List& list : level.points->lists()) {
        const std::int64_t j = level.points->coordinate(list, point) - box_.lo[list.axis];
        inside = inside && j >= 0 && j < box_.extent(list.axis);
        if (inside) at += j * stored_strides_[list.axis];
      }
      if (inside) descend(depth + 1, at, own + point.number * level.stride);
    }
  }

  void descend(std::size_t depth, std::int64_t stored, std::int64_t own) {
    if (depth < block_depth_) return move(depth, stored, own);
    to_.offset = read_plan_ ? own : stored;
    from_.offset = read_plan_ ? stored : own;
    depth == levels_.size() ? move_value() : copy_values(to_, from_, block_, type_);
    if (characters_ != nullptr) characters_->keep(to_, block_);
  }

  void move_value() const {
    std::byte* const to = to_.planes[0] + to_.offset;
    const std::byte* const from = from_.planes[0] + from_.offset;
    if (!plain_) {
      for (std::size_t k = 0; k < type_.size; ++k) {
        const std::size_t source = k ^ swap_mask_;
        (to_.split ? to_.planes[k][to_.offset] : to[k]) =
            from_.split ? from_.planes[source][from_.offset] : from[source];
      }
      return;
    }
    // A constant size makes a single instruction.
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

  const std::vector<Level>& levels_;
  const DataType& type_;
  const Box& box_;
  const bool read_plan_;
  StringArena* const characters_;
  MutableValues to_;  // These two have the strides of `block_`.
  Values from_;
  const Dims stored_strides_;
  const std::size_t swap_mask_;
  const bool plain_;
  std::array<Points::Range, kMaxRank> near_;
  std::size_t block_depth_ = 0;  // From here on, all levels are slices and move as one block.
  Dims block_;
  std::int64_t block_start_ = 0;  // Among the caller's values.
};

void Picked::take_from(const Box& box, const Values& stored, const MutableValues& result,
                       StringArena* characters) const {
  Mover(*this, box, true, result, stored, characters).run();
}

void Picked::put_into(const Box& box, const MutableValues& stored, const Values& given) const {
  Mover(*this, box, false, stored, given, nullptr).run();
}

}  // namespace headrace
