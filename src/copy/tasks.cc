#include "copy/tasks.h"

#include "base/dense_block.h"
#include "engine/selected_region.h"
#include "engine/target/downsampler.h"

namespace headrace::copying {
namespace {

// This many bytes add one to the weight of a work unit or a file. Each also weighs one more for its
// fixed cost, so that many tiny objects are shared out evenly too.
constexpr std::int64_t kWeightUnit = 64 * kKiB;

// Finds one part's share of a sequence of weighted items. The items lie end to end, each as long as
// its weight, and that line is cut into one equal interval for each part. An item belongs to the
// part in whose interval it starts.
class WorkPartitioner {
 public:
  WorkPartitioner(std::int64_t total, Part part)
      : from_(boundary(total, part.index, part.count)),
        to_(boundary(total, part.index + 1, part.count)) {}

  // Advances over the next `count` items, which each have this weight. Returns the range [first,
  // last) of those that belong to the part.
  std::pair<std::int64_t, std::int64_t> take(std::int64_t count, std::int64_t weight) {
    const auto first_from = [&](std::int64_t bound) {
      return std::min(ceil_div(std::max<std::int64_t>(bound - position_, 0), weight), count);
    };
    const std::pair picked(first_from(from_), first_from(to_));
    position_ += count * weight;
    return picked;
  }

 private:
  // Computes total * index / count without overflow.
  static std::int64_t boundary(std::int64_t total, std::int64_t index, std::int64_t count) {
    return total / count * index + total % count * index / count;
  }

  const std::int64_t from_;
  const std::int64_t to_;
  std::int64_t position_ = 0;
};

// Divides an array into work units: the smallest boxes that a part can write alone. A unit consists
// of whole objects, both of the array and of its next pyramid level.
struct WorkUnitGrid {
  WorkUnitGrid(const CopySpec& spec, std::size_t array)
      : all(Box::of(Dims(copied_shape(spec.arrays[array])))),
        window(Window::at(spec.arrays[array].at.empty() ? all.lo : Dims(spec.arrays[array].at))) {
    const Metadata& metadata = *spec.arrays[array].metadata;
    const Halving* const halving = next_halving(spec, array);
    size = halving == nullptr
               ? metadata.grid.shards
               : joint_grid(metadata.grid, spec.arrays[array + 1].metadata->grid, *halving).shards;
    count = window.count_cells(all, size);
    if (count > 0) weight += all.volume() / count * std::int64_t(metadata.type.size) / kWeightUnit;
  }

  // Visits the few boxes that the units [first, last) make up, counted in C order.
  void for_each_box(std::int64_t first, std::int64_t last,
                    FunctionRef<void(const Box&)> visit) const {
    if (first == last) return;
    if (last - first == count) return visit(all);
    const Box cells = window.cells(all, size);
    const auto corner = [&](const Dims& cell) {
      return each_axis(cell.rank(), [&](int a) {
        return std::min(window.first_from(a, (cells.lo[a] + cell[a]) * size[a]), all.hi[a]);
      });
    };
    DenseBlock(cells.shape(), c_strides(cells.shape()))
        .for_each_box(first, last,
                      [&](const Box& box) { visit({corner(box.lo), corner(box.hi)}); });
  }

  Box all;
  Window window;
  Dims size;  // Of one unit.
  std::int64_t count = 0;
  std::int64_t weight = 1;  // Of one unit.
};

// Visits the arrays that are read from the source, which excludes new pyramid levels.
void for_each_source_array(const CopySpec& spec,
                           FunctionRef<void(std::size_t, const WorkUnitGrid&)> visit) {
  for (std::size_t array = 0; array < spec.arrays.size(); ++array) {
    if (std::holds_alternative<Halving>(spec.arrays[array].source)) continue;
    visit(array, WorkUnitGrid(spec, array));
  }
}

std::int64_t weight_of(const SideFile& file) {
  return 1 + static_cast<std::int64_t>(file.size / kWeightUnit);
}

}  // namespace

const Halving* next_halving(const CopySpec& spec, std::size_t array) {
  return array + 1 < spec.arrays.size() ? std::get_if<Halving>(&spec.arrays[array + 1].source)
                                        : nullptr;
}

Shape copied_shape(const NewArray& array) {
  if (const auto* stored = std::get_if<Array>(&array.source)) {
    return stored->selected_shape(array.select);
  }
  if (const auto* view = std::get_if<View>(&array.source)) return select(*view, array.select).shape;
  return array.metadata->grid.shape.to_shape();
}

TaskList source_tasks(const CopySpec& spec, Part part) {
  std::int64_t total = 0;
  for_each_source_array(spec, [&](std::size_t /*array*/, const WorkUnitGrid& units) {
    if (units.count > (INT64_MAX / 2 - total) / units.weight) {
      fail(ErrorKind::unsupported, "{}: has too many chunks for one job", spec.source);
    }
    total += units.count * units.weight;
  });
  for (const SideFile& file : spec.files) total += weight_of(file);

  TaskList list;
  WorkPartitioner picker(total, part);
  for_each_source_array(spec, [&](std::size_t array, const WorkUnitGrid& units) {
    const auto [first, last] = picker.take(units.count, units.weight);
    units.for_each_box(first, last, [&](const Box& box) { list.tasks.push_back({array, box}); });
  });
  for (std::size_t file = 0; file < spec.files.size(); ++file) {
    const auto [first, last] = picker.take(1, weight_of(spec.files[file]));
    if (first < last) list.files.push_back(file);
  }
  return list;
}

Parts choose_parts(const CopySpec& spec) {
  // A part of this size takes seconds. That is long compared with starting it, and little to lose
  // when a worker dies.
  constexpr std::uint64_t kPartSize = 512 * kMiB;
  // So that even a small copy uses several workers.
  constexpr std::int64_t kMinPartCount = 16;
  // The number is capped because the last part reads the marker of every other.
  constexpr std::int64_t kMaxPartCount = 10'000;
  std::int64_t units = 0;
  std::uint64_t bytes = 0;
  for_each_source_array(spec, [&](std::size_t array, const WorkUnitGrid& found) {
    units += std::min(found.count, kMaxPartCount);
    bytes += found.all.volume() * spec.arrays[array].metadata->type.size;
  });
  const auto wanted =
      std::clamp(static_cast<std::int64_t>(bytes / kPartSize), kMinPartCount, kMaxPartCount);
  return {std::clamp<std::int64_t>(units, 1, wanted), bytes};
}

std::vector<Task> pyramid_tasks(const CopySpec& spec, int first_level) {
  std::vector<Task> tasks;
  int level = 0;
  for (std::size_t array = 0; array < spec.arrays.size(); ++array) {
    level = std::holds_alternative<Halving>(spec.arrays[array].source) ? level + 1 : 0;
    const Box all = Box::of(spec.arrays[array].metadata->grid.shape);
    if (level >= first_level && next_halving(spec, array) != nullptr && !all.empty()) {
      tasks.push_back({array, all, level + 1 - first_level, /*written=*/true});
    }
  }
  return tasks;
}

Task whole_array_task(const CopySpec& spec, std::size_t array) {
  return {array, Box::of(Dims(copied_shape(spec.arrays[array])))};
}

}  // namespace headrace::copying
