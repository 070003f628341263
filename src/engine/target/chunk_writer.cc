#include "engine/target/chunk_writer.h"

#include "engine/source/prefetch_buffer.h"
#include "format/n5/block.h"
#include "runtime/timing.h"

namespace headrace {
namespace {

ArrayRegion with_own_coordinates(ArrayRegion region) {
  region.window = Window::at(Dims(region.grid.rank(), 0));
  region.count = region.grid.shape;
  return region;
}

}  // namespace

ObjectWriters::OpenObject* ChunkAppender::enter(const Dims& chunk) {
  const Grid& grid = target_.grid;
  if (const std::int64_t number = grid.object_of(chunk); number != number_) {
    finish_chunks();
    number_ = number;
    const Dims position =
        each_axis(grid.rank(), [&](int a) { return chunk[a] / grid.slots_along[a]; });
    if (!objects_.finished(position)) object_ = &objects_.open(position);
  }
  set_position(object_ != nullptr ? &object_->chunks() : nullptr, grid.slot_of(chunk));
  return object_;
}

void ChunkAppender::finish_chunks() {
  if (const std::int64_t chunks = write(); chunks > 0)
    objects_.finish_chunks(*object_, chunks, workspace_);
  number_ = -1;
  object_ = nullptr;
}

bool absence_carries_over(SourceFillValue fill, const Metadata& target) {
  return fill.fill == target.fill && (target.fill_stated || !fill.stated);
}

ChunkWriter::ChunkWriter(const WriteTarget& target, SourceFillValue fill, ObjectWriters& objects)
    : target_(target),
      metadata_(*target.region.metadata),
      fill_(fill),
      objects_(objects),
      split_(metadata_.codecs.takes_planes(metadata_.type.size)),
      absence_carries_over_(headrace::absence_carries_over(fill, metadata_)),
      whole_(with_own_coordinates(target.region)),
      decoder_(whole_) {}

TileBuffer::ChunkLayout ChunkWriter::chunk_layout() const {
  return {.split = split_, .swapped = metadata_.swapped, .source_fill = fill_.fill.value()};
}

bool ChunkWriter::needs_old_values(const Box& part) const {
  return target_.keeps_old_values(part, target_.region.grid.chunks);
}

bool ChunkWriter::may_omit(const Dims& chunk) const {
  return target_.fresh || metadata_.sharding || !objects_.must_store(objects_.open(chunk));
}

bool ChunkWriter::cuts(const Dims& chunk) const {
  return header_size(metadata_) > 0 &&
         metadata_.grid.extents_within(whole_.grid.object_of(chunk)) != metadata_.grid.chunks;
}

void ChunkWriter::load(const Box& part, const Dims& chunk, ObjectWriters::OpenObject& object,
                       TileBuffer& tile_buffer, Workspace& workspace) const {
  const Dims& extents = whole_.grid.chunks;
  const Box all = {each_axis(chunk.rank(), [&](int a) { return chunk[a] * extents[a]; }),
                   each_axis(chunk.rank(), [&](int a) { return (chunk[a] + 1) * extents[a]; })};
  MemoryReceiver receiver = tile_buffer.load(chunk);
  ObjectWriters::unless_replaced(object, [&] {
    PrefetchBuffer old;
    old.object = objects_.old(object);
    const auto range = old.object->find(whole_.grid.slot_of(chunk));
    if (!range) return receiver.absent(all);
    if (whole_.store->remote()) {
      old.use(workspace.buffer(Workspace::Use::merge, merge_buffer_size(whole_.desc())));
      old.read_ahead = true;
    }
    const ChunkInput input(old, *range);
    try {
      name_decode_errors([&] { return whole_.object_name(object.number); },
                         [&] {
                           decoder_.place(all, chunk, input.encoding(metadata_.codecs), input,
                                          receiver, workspace);
                         });
    } catch (const Error& error) {
      // A damaged chunk is no obstacle if the job overwrites all of its values.
      if (error.kind() != ErrorKind::damaged || !target_.region.covers(part, chunk, extents)) throw;
      receiver.absent(all);
    }
  });
}

void ChunkWriter::encode(const Box& part, const Dims& chunk, TileBuffer& tile_buffer,
                         ChunkAppender& appender, Workspace& workspace) const {
  const ScopedTimer timed(workspace.call(), Work::encode);
  if (absence_carries_over_ && tile_buffer.state(chunk) == TileBuffer::ChunkState::all_fill &&
      may_omit(chunk))
    return appender.add_absent();
  const MutableBytes values = tile_buffer.finish(part, chunk);
  if (metadata_.fill_stated && tile_buffer.is_fill(values) && may_omit(chunk))
    return appender.add_absent();
  std::optional<Dims> within;
  if (cuts(chunk)) within = metadata_.grid.extents_within(whole_.grid.object_of(chunk));
  name_decode_errors([&] { return whole_.object_name(whole_.grid.object_of(chunk)); },
                     [&] { appender.encode(values, split_, within ? &*within : nullptr); });
}

}  // namespace headrace
