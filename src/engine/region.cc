#include "engine/region.h"

#include "format/locator.h"
#include "format/n5_block.h"

namespace headrace {
namespace {

constexpr std::size_t kUnslicedMemory = 10 * kMiB;

}  // namespace

Region::Region(Store& array_store, const Metadata& array_metadata)
    : store(&array_store),
      metadata(&array_metadata),
      grid(array_metadata.grid),
      window(Window::at(Dims(grid.rank(), 0))),
      count(grid.shape) {}

void Region::insert_axis(int axis) {
  grid.insert_axis(axis);
  window.start.insert(axis, 0);
  window.step.insert(axis, 1);
  count.insert(axis, 1);
  inserted_.push_back(axis);
}

Dims Region::with_job_axes(Dims own, std::int64_t other) const {
  for (const std::int64_t axis : inserted_) own.insert(static_cast<int>(axis), other);
  return own;
}

std::string Region::object_name(std::int64_t object) const {
  const auto own = metadata->locator ? metadata->locator->name(object) : std::nullopt;
  return own ? *own : store->name(metadata->key(object));
}

Box Region::in_object(std::int64_t object) const {
  return window.in_cell(all(), unravel(object, grid.objects_along), grid.shards);
}

bool Region::covers(const Box& part, const Dims& cell, const Dims& size) const {
  for (int axis = 0; axis < grid.rank(); ++axis) {
    if (part.extent(axis) != std::min(size[axis], grid.shape[axis] - cell[axis] * size[axis])) {
      return false;
    }
  }
  return true;
}

bool Region::fills_all(const Dims& size) const {
  for (int axis = 0; axis < grid.rank(); ++axis) {
    const std::int64_t end = window.start[axis] + count[axis];
    if (size[axis] == 1) continue;
    if (window.step[axis] != 1 || window.start[axis] % size[axis] != 0 || end % size[axis] != 0) {
      return false;
    }
  }
  return true;
}

Side Region::side() const {
  CodecTraits codec = metadata->codecs.traits();
  if ((metadata->locator || header_size(*metadata) > 0) && !codec.can_cut) {
    // A large chunk is decoded in slices, but one that is cut short may be small enough not to be.
    codec.scan_memory =
        std::max(codec.scan_memory, std::min(2 * metadata->codecs.size(), kUnslicedMemory));
  }
  return {.grid = grid,
          .window = window,
          .codec = codec,
          .max_encoded = header_size(*metadata) + metadata->codecs.max_encoded(),
          .index_size =
              metadata->sharding ? ShardIndex::stored_size(*metadata->sharding, grid.slots()) : 0,
          .locator_memory = metadata->locator ? metadata->locator->memory() : 0,
          .read_memory = store->read_memory(),
          .variable = metadata->type.variable(),
          .stored = true,
          .raw = metadata->codecs.codecs().empty(),
          .remote = store->remote()};
}

}  // namespace headrace
