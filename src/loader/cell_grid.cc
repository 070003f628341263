#include "loader/cell_grid.h"

#include "engine/view/leaf_walk.h"

namespace headrace::loading {
namespace {

Dims present_axes(const FieldLayout& layout) {
  Dims axes;
  for (const std::int64_t axis : layout.axes()) {
    if (axis >= 0) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

std::optional<CellGrid> CellGrid::if_patches_cross_chunks(const FieldLayout& layout,
                                                          const SampleIndex& samples) {
  const auto is_patch_axis = [&](std::int64_t axis) {
    return axis >= 0 && layout.extents()[static_cast<int>(axis)] > 1;
  };
  if (layout.stored_type().variable() || std::ranges::none_of(layout.axes(), is_patch_axis))
    return std::nullopt;
  CellGrid grid(layout);
  for (std::size_t store = 0; store < samples.stores(); ++store) {
    if (samples.counts(store).product() == 0) continue;
    for (int i = 0, present = 0; i < layout.axes().rank(); ++i) {
      const auto axis = static_cast<int>(layout.axes()[i]);
      if (axis < 0) continue;
      const Runs& runs = grid.runs(store, present++);
      if (!is_patch_axis(axis) || samples.counts(store)[i] < 2) continue;
      const std::int64_t stride = layout.strides()[i];
      if (layout.extents()[axis] > stride || runs.size() > 1 || runs[0].phase != 0 ||
          runs[0].size % stride != 0) {
        return grid;
      }
    }
  }
  return std::nullopt;
}

CellGrid::CellGrid(const FieldLayout& layout)
    : axes_(present_axes(layout)),
      max_extents_(layout.extents()),
      min_sizes_(axes_.rank(), INT64_MAX),
      max_runs_(axes_.rank(), 1),
      cells_(axes_.rank()) {
  for (const std::int64_t axis : axes_) max_extents_[static_cast<int>(axis)] = 1;
  for (const FieldArray& array : layout.arrays()) {
    const ArrayRegion region = array.region();
    Dims counts(axes_.rank(), 0);
    for (int i = 0; i < axes_.rank(); ++i) {
      const auto axis = static_cast<int>(axes_[i]);
      const Runs& runs = runs_.emplace_back(runs_along(region, axis));
      max_runs_[i] = std::max<std::int64_t>(max_runs_[i], std::ssize(runs));
      for (const Run& run : runs) {
        counts[i] = run.cell_at(run.end - 1) + 1;
        min_sizes_[i] = std::min(min_sizes_[i], run.size);
        max_extents_[axis] = std::max(max_extents_[axis], std::min(run.size, run.end - run.start));
      }
    }
    cells_.add(counts);
  }
}

CellGrid::Runs CellGrid::runs_along(const ArrayRegion& region, int axis) {
  if (region.all().empty()) return {};
  if (!region.metadata->view) return {{0, region.count[axis], region.grid.chunks[axis], 0, 0}};
  Box line = Box::of(Dims(region.count.rank(), 1));
  line.hi[axis] = region.count[axis];
  Runs runs;
  while (line.lo[axis] < line.hi[axis]) {
    LeafWalk walk(region, line);
    walk.next();
    const ArrayDesc desc = desc_in_job(walk.leaf(), walk.mapping());
    const std::int64_t chunk = desc.grid.chunks[axis];
    const std::int64_t step = desc.window.step[axis];
    Run run = {.start = line.lo[axis],
               .end = walk.mapping().box.hi[axis],
               .size = std::max<std::int64_t>(chunk / step, 1),
               .phase = 0,
               .first_cell = runs.empty() ? 0 : runs.back().cell_at(line.lo[axis] - 1) + 1};
    run.phase = desc.window.start[axis] % chunk / step % run.size;
    line.lo[axis] = run.end;
    const Run* const last = runs.empty() ? nullptr : &runs.back();
    if (last != nullptr && last->size == run.size && run.phase == 0 &&
        last->cell_at(run.start) == run.first_cell) {
      runs.back().end = run.end;
    } else {
      runs.push_back(run);
    }
  }
  return runs;
}

std::int64_t CellGrid::max_cells_in(const Dims& extents) const {
  return each_axis(axes_.rank(),
                   [&](int i) {
                     const std::int64_t extent = extents[static_cast<int>(axes_[i])];
                     // Where two runs meet, each may end in a short cell.
                     return std::min(extent,
                                     ceil_div(extent - 1, min_sizes_[i]) + 2 * max_runs_[i] - 1);
                   })
      .product();
}

std::uint64_t CellGrid::memory() const {
  std::uint64_t bytes = 0;
  for (const Runs& runs : runs_) bytes += 2 * sizeof(Runs) + runs.capacity() * sizeof(Run);
  return bytes;
}

void CellGrid::for_each_cell(std::size_t store, const Box& box,
                             FunctionRef<void(std::int64_t)> visit) const {
  const auto cell_at = [&](int i, std::int64_t position) {
    return std::ranges::upper_bound(runs(store, i), position, {}, &Run::end)->cell_at(position);
  };
  const int rank = axes_.rank();
  const Dims first =
      each_axis(rank, [&](int i) { return cell_at(i, box.lo[static_cast<int>(axes_[i])]); });
  const Dims counts = each_axis(rank, [&](int i) {
    return cell_at(i, box.hi[static_cast<int>(axes_[i])] - 1) + 1 - first[i];
  });
  const Dims strides = c_strides(cells_.counts(store));
  const std::int64_t start = cells_.first(store) + dot(first, strides);
  for (std::int64_t i = 0; i < counts.product(); ++i)
    visit(start + dot(unravel(i, counts), strides));
}

Box CellGrid::box_of(std::int64_t cell) const {
  const std::size_t store = store_of(cell);
  const Dims position = cells_.position(store, cell);
  Box box = Box::of(max_extents_);
  for (int i = 0; i < axes_.rank(); ++i) {
    const Run& run =
        *(std::ranges::upper_bound(runs(store, i), position[i], {}, &Run::first_cell) - 1);
    const std::int64_t start = run.start - run.phase + (position[i] - run.first_cell) * run.size;
    const auto axis = static_cast<int>(axes_[i]);
    box.lo[axis] = std::max(start, run.start);
    box.hi[axis] = start + std::min(run.size, run.end - start);
  }
  return box;
}

}  // namespace headrace::loading
