#include "engine/array_region.h"

#include "base/fail.h"
#include "engine/view/leaf_walk.h"
#include "format/locator.h"
#include "format/n5/block.h"
#include "headrace/text.h"

namespace headrace {
namespace {

// Caps the memory that desc() adds for decoding a short chunk whole. Larger ones are decoded in
// slices.
constexpr std::size_t kMaxUnslicedMemory = 10 * kMiB;

}  // namespace

ArrayRegion::ArrayRegion(Store& array_store, const Metadata& array_metadata)
    : store(&array_store),
      metadata(&array_metadata),
      grid(array_metadata.grid),
      window(Window::at(Dims(grid.rank(), 0))),
      count(grid.shape) {}

void ArrayRegion::insert_axis(int axis) {
  grid.insert_axis(axis);
  window.start.insert(axis, 0);
  window.step.insert(axis, 1);
  count.insert(axis, 1);
  inserted_.push_back(axis);
}

Dims ArrayRegion::with_job_axes(Dims own, std::int64_t other) const {
  for (const std::int64_t axis : inserted_) own.insert(static_cast<int>(axis), other);
  return own;
}

std::string ArrayRegion::object_name(std::int64_t object) const {
  const auto own = metadata->locator ? metadata->locator->name(object) : std::nullopt;
  return own ? *own : store->name(metadata->key(object));
}

Box ArrayRegion::in_object(std::int64_t object) const {
  return window.in_cell(all(), unravel(object, grid.objects_along), grid.shards);
}

bool ArrayRegion::covers(const Box& part, const Dims& cell, const Dims& size) const {
  for (int axis = 0; axis < grid.rank(); ++axis) {
    if (part.extent(axis) != std::min(size[axis], grid.shape[axis] - cell[axis] * size[axis])) {
      return false;
    }
  }
  return true;
}

bool ArrayRegion::fills_all(const Dims& size) const {
  for (int axis = 0; axis < grid.rank(); ++axis) {
    const std::int64_t end = window.start[axis] + count[axis];
    if (size[axis] == 1) continue;
    if (window.step[axis] != 1 || window.start[axis] % size[axis] != 0 || end % size[axis] != 0) {
      return false;
    }
  }
  return true;
}

bool ArrayRegion::cuts_objects() const {
  for (int axis = 0; axis < grid.rank(); ++axis) {
    const std::int64_t size = grid.shards[axis];
    const std::int64_t end = window.start[axis] + count[axis];
    if (size == 1 || grid.shape[axis] == 1) continue;
    if ((window.step[axis] != 1 && count[axis] > 1) || window.start[axis] % size != 0 ||
        (end % size != 0 && end != grid.shape[axis])) {
      return true;
    }
  }
  return false;
}

void ArrayRegion::require_current(Call& call, MetadataWatch::Use use) const {
  if (!metadata->watch || (store->traits().immutable && use == MetadataWatch::Use::read)) return;
  const auto smaller = metadata->watch->check(*store, *metadata, use, call);
  if (!smaller || all().empty()) return;
  const Dims stored = with_job_axes(*smaller, 1);
  for (int axis = 0; axis < grid.rank(); ++axis) {
    if (std::min(window.position(axis, count[axis] - 1), grid.shape[axis] - 1) < stored[axis])
      continue;
    fail(ErrorKind::changed, "{}: has shrunk from {} to {} since it was opened. Open it again.",
         store->name(), format_shape(metadata->grid.shape.to_shape()),
         format_shape(smaller->to_shape()));
  }
}

void ArrayRegion::detect_replacement_on_error(FunctionRef<void()> read) const {
  try {
    read();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::damaged) {
      // The failure has stopped the read's own call. The timeout keeps this check from delaying the
      // error for long.
      Call check_call(std::chrono::seconds(2));
      try {
        require_current(check_call);
      } catch (const Error& check_error) {
        if (check_error.kind() == ErrorKind::changed) throw;
      }
    }
    throw;
  }
}

ArrayDesc ArrayRegion::desc() const {
  if (metadata->view) return view_desc(*this);
  CodecTraits codec = metadata->codecs.traits();
  if ((metadata->locator || header_size(*metadata) > 0) && !codec.can_decode_part) {
    // A large chunk is decoded in slices, but one that is cut short may be small enough not to be.
    codec.scan_memory =
        std::max(codec.scan_memory, std::min(2 * metadata->codecs.size(), kMaxUnslicedMemory));
  }
  return {.grid = grid,
          .window = window,
          .codec = codec,
          .max_encoded = header_size(*metadata) + metadata->codecs.max_encoded(),
          .index_size =
              metadata->sharding ? ShardIndex::stored_size(*metadata->sharding, grid.slots()) : 0,
          .locator_memory = metadata->locator ? metadata->locator->memory() : 0,
          .read_memory = store->read_memory(),
          .transfer_copies = store->traits().transfer_copies,
          .variable = metadata->type.variable(),
          .stored = true,
          .raw = metadata->codecs.codecs().empty(),
          .remote = store->remote()};
}

}  // namespace headrace
