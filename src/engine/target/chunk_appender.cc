#include "engine/target/chunk_appender.h"

namespace headrace {

ObjectWriters::Open* ChunkAppender::enter(const Dims& chunk) {
  const Grid& grid = target_.grid;
  if (const std::int64_t number = grid.object_of(chunk); number != number_) {
    settle();
    number_ = number;
    const Dims position =
        each_axis(grid.rank(), [&](int a) { return chunk[a] / grid.slots_along[a]; });
    if (!objects_.finished(position)) object_ = &objects_.open(position);
  }
  aim(object_ != nullptr ? &object_->chunks() : nullptr, grid.slot_of(chunk));
  return object_;
}

void ChunkAppender::settle() {
  if (const std::int64_t chunks = write(); chunks > 0)
    objects_.settle(*object_, chunks, workspace_);
  number_ = -1;
  object_ = nullptr;
}

}  // namespace headrace
