#pragma once

#include <optional>

#include "base/lru_cache.h"
#include "loader/field_queue.h"

namespace headrace::loading {

// Walks one field's order ahead of its reads, and names the boxes whose chunks should be validated
// in the disk cache. That takes a request but no slot, so it can run much further ahead than a
// read.
class RevalidationQueue {
 public:
  // `cursor` must be at `first`. The catalog must outlive the queue.
  RevalidationQueue(const StoreCatalog& catalog, std::size_t field, const FieldPlan& plan,
                    SampleOrder::Cursor cursor, std::int64_t first)
      : catalog_(&catalog),
        field_(field),
        cursor_(std::move(cursor)),
        position_(first),
        seen_(plan.open_objects) {}

  std::size_t field() const { return field_; }
  std::int64_t position() const { return position_; }
  // Goes to the next position. Returns the box of the sample that it has passed, with a null slot,
  // unless the same chunks have just been named.
  std::optional<SlotRead> advance();

 private:
  const StoreCatalog* catalog_;
  std::size_t field_;
  SampleOrder::Cursor cursor_;
  std::int64_t position_;
  LruCache<std::int64_t, bool> seen_;  // Cells if the field has them, or else chunk groups.
};

}  // namespace headrace::loading
