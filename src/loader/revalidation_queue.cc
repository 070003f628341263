#include "loader/revalidation_queue.h"

namespace headrace::loading {

std::optional<SlotRead> RevalidationQueue::advance() {
  ++position_;
  const std::int64_t sample = cursor_.next();
  const StoreCatalog::Field& field = catalog_->fields()[field_];
  const std::size_t store = catalog_->samples().store_of(sample);
  const Box box = field.layout.box(store, catalog_->samples().position(store, sample));
  // The bounding box of what is new.
  Box wanted = {box.hi, box.lo};
  const auto note = [&](std::int64_t id, const Box& part) {
    if (seen_.find(id) != nullptr) return;
    seen_.insert(id, true);
    for (int axis = 0; axis < box.rank(); ++axis) {
      wanted.lo[axis] = std::min(wanted.lo[axis], part.lo[axis]);
      wanted.hi[axis] = std::max(wanted.hi[axis], part.hi[axis]);
    }
  };
  if (field.cells) {
    field.cells->for_each_cell(store, box,
                               [&](std::int64_t cell) { note(cell, field.cells->box_of(cell)); });
  } else {
    note(field.chunk_groups.first_sample_of(sample), box);
  }
  if (wanted.empty()) return std::nullopt;
  return SlotRead{store, wanted.shape(), wanted.lo.to_shape(), {nullptr}};
}

}  // namespace headrace::loading
