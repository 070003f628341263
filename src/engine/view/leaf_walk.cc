#include "engine/view/leaf_walk.h"

#include <algorithm>
#include <ranges>

namespace headrace {
namespace {

// What a Spill keeps for each leaf of a slab.
constexpr std::size_t kMemoryPerLeaf = 128;

// The position within a chunk that job coordinate zero would have, if the leaf reached that far.
Dims phase_of(const ArrayDesc& desc, const Mapping& mapping) {
  return each_axis(desc.grid.rank(), [&](int axis) -> std::int64_t {
    const std::int64_t chunk = desc.grid.chunks[axis];
    if (desc.window.step[axis] != 1) return 0;
    return ((desc.window.start[axis] - mapping.box.lo[axis]) % chunk + chunk) % chunk;
  });
}

void raise_costs(ArrayDesc& all, const ArrayDesc& leaf) {
  all.codec.scan_memory = std::max(all.codec.scan_memory, leaf.codec.scan_memory);
  all.codec.head = std::max(all.codec.head, leaf.codec.head);
  all.max_encoded = std::max(all.max_encoded, leaf.max_encoded);
  all.index_size = std::max(all.index_size, leaf.index_size);
  all.locator_memory = std::max(all.locator_memory, leaf.locator_memory);
  all.read_memory = std::max(all.read_memory, leaf.read_memory);
  all.transfer_copies = std::max(all.transfer_copies, leaf.transfer_copies);
  all.raw &= leaf.raw;
  all.remote |= leaf.remote;
}

}  // namespace

LeafWalk::LeafWalk(const ArrayRegion& view, const Box& box) : view_(view) {
  if (!box.empty()) rest_.push_back(box);
}

bool LeafWalk::next() {
  if (rest_.empty()) return false;
  const int rank = view_.metadata->grid.rank();
  mapping_ = {rest_.back(), Dims(rank, 0), Window::at(Dims(rank, 0))};
  rest_.pop_back();
  const Dims own_axes = view_.with_job_axes(c_order(rank), Mapping::kNoAxis);
  for (int along = 0; along < own_axes.rank(); ++along) {
    const auto axis = static_cast<int>(own_axes[along]);
    if (axis == Mapping::kNoAxis) continue;
    mapping_.axes[axis] = along;
    mapping_.window.start[axis] = view_.window.position(along, mapping_.box.lo[along]);
    mapping_.window.step[axis] = view_.window.step[along];
  }
  leaf_ = &view_.metadata->view->descend(mapping_, rest_);
  return true;
}

bool LeafWalk::keeps_fill() const {
  std::optional<Fill> fill = leaf_->encoding().fill;
  for (const Conversion* conversion : std::views::reverse(mapping_.conversions)) {
    if (fill) fill = conversion->apply(*fill);
  }
  return fill == view_.metadata->fill;
}

ArrayDesc desc_in_job(const ViewLeaf& leaf, const Mapping& mapping) {
  ArrayDesc desc = leaf.desc(mapping);
  Grid& grid = desc.grid;
  const auto arrange = [&](Dims& dims, std::int64_t other) {
    const Dims own = std::exchange(dims, Dims(mapping.box.rank(), other));
    for (int axis = 0; axis < mapping.axes.rank(); ++axis) {
      if (mapping.axes[axis] != Mapping::kNoAxis)
        dims[static_cast<int>(mapping.axes[axis])] = own[axis];
    }
  };
  for (Dims* dims :
       {&grid.shape, &grid.chunks, &grid.shards, &grid.strides, &grid.slots_along,
        &grid.slot_strides, &grid.objects_along, &grid.object_strides, &desc.window.step}) {
    arrange(*dims, 1);
  }
  arrange(desc.window.start, 0);
  return desc;
}

ArrayDesc view_desc(const ArrayRegion& view) {
  ArrayDesc all = {.grid = view.grid,
                   .window = view.window,
                   .variable = view.metadata->type.variable(),
                   .stored = true};
  Box largest = Box::of(Dims(view.count.rank(), 0));
  std::optional<Dims> first_phase;
  Dims is_aligned(view.count.rank(), 1);
  std::size_t leaves = 0;
  bool converts = false;
  for (LeafWalk walk(view, view.all()); walk.next(); ++leaves) {
    const Mapping& mapping = walk.mapping();
    const ArrayDesc own = desc_in_job(walk.leaf(), mapping);
    raise_costs(all, own);
    converts |= !mapping.conversions.empty();
    const Dims phase = phase_of(own, mapping);
    if (!first_phase) first_phase = phase;
    for (int axis = 0; axis < phase.rank(); ++axis) {
      if (phase[axis] != (*first_phase)[axis]) is_aligned[axis] = 0;
    }
    if (mapping.box.volume() <= largest.volume()) continue;
    largest = mapping.box;
    all.grid = own.grid;
    all.window = {phase, own.window.step};
    all.codec.can_decode_part = own.codec.can_decode_part;
    all.codec.grain = own.codec.grain;
    all.codec.decode_cost = own.codec.decode_cost;
  }
  Grid& grid = all.grid;
  for (int axis = 0; axis < grid.rank() && leaves > 1; ++axis) {
    if (largest.extent(axis) == view.count[axis]) continue;
    // Along a joined axis, a chunk ends where its array does.
    const std::int64_t extent = largest.extent(axis) * all.window.step[axis];
    grid.chunks[axis] = std::min(grid.chunks[axis], extent);
    grid.slots_along[axis] = std::min(grid.slots_along[axis], ceil_div(extent, grid.chunks[axis]));
    grid.shards[axis] = grid.chunks[axis] * grid.slots_along[axis];
    // An offset of a half could line up with the grains of a chunk, and hide what a cut costs.
    if (is_aligned[axis] == 0) all.window.start[axis] = (grid.chunks[axis] + 1) / 3;
  }
  if (converts) all.codec.scan_memory += 2 * kBlockSize;
  if (leaves > 1) all.locator_memory += ParsedCache::kCapacity + leaves * kMemoryPerLeaf;
  return all;
}

}  // namespace headrace
