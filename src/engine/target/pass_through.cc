#include "engine/target/pass_through.h"

#include <optional>
#include "engine/view/leaf_walk.h"

namespace headrace {
namespace {

// Copies the chunks of one step, on one worker.
class PassThroughStep {
 public:
  PassThroughStep(const ArrayRegion& target, const ChunkWriter& writer, ObjectWriters& objects,
                  Workspace& workspace)
      : target_(target),
        writer_(writer),
        workspace_(workspace),
        appender_(objects, target, workspace) {}

  void run(ChunkedSource& source, const Box& step, PrefetchBuffer* fetched) {
    const auto copy = [&](StoredSource& array, const StoredStep& own, PrefetchBuffer* buffer) {
      copy_chunks(array, own, buffer);
    };
    if (!source.may_hold(step) || !source.with_array(step, fetched, copy)) add_absent(step);
    appender_.finish_chunks();
  }

 private:
  void copy_chunks(StoredSource& array, const StoredStep& step, PrefetchBuffer* fetched) {
    const auto stored = [&](const Box& own, const Dims& from, const ChunkInput& input) {
      const Box part = step.to_job(own);
      const Dims chunk = target_.window.cells(part, target_.grid.chunks).lo;
      ObjectWriters::OpenObject* const object = appender_.enter(chunk);
      if (object == nullptr) return;
      // Otherwise values that were not selected would come along, hidden beyond the array's edge.
      if (step.region.covers(own, from, step.region.grid.chunks) &&
          copy_encoded(array, part, from, chunk, input)) {
        return;
      }
      reencode(part, chunk, *object, [&](Receiver& tile_buffer) {
        step.deliver(tile_buffer,
                     [&](Receiver& to) { array.place(own, from, input, to, workspace_); });
      });
    };
    const auto absent = [&](const Box& own) { add_absent(step.to_job(own)); };
    array.for_each_chunk(
        step.box, fetched,
        {.stored = stored, .absent = absent, .unreadable = absent, .takes_whole = true},
        workspace_);
  }

  void add_absent(const Box& box) {
    target_.window.for_each_cell(box, target_.grid.chunks, [&](const Box& part, const Dims& chunk) {
      ObjectWriters::OpenObject* const object = appender_.enter(chunk);
      if (object == nullptr) return;
      if (!writer_.needs_old_values(part) && writer_.may_omit(chunk)) return appender_.add_absent();
      reencode(part, chunk, *object, [&](Receiver& tile_buffer) { tile_buffer.absent(part); });
    });
  }

  // Copies the array's chunk `from` to target chunk `chunk` as it is. False if it must be
  // re-encoded.
  bool copy_encoded(const StoredSource& array, const Box& part, const Dims& from, const Dims& chunk,
                    const ChunkInput& input) {
    if (!target_.covers(part, chunk, target_.grid.chunks) || writer_.needs_old_values(part))
      return false;
    const Metadata& metadata = *array.region().metadata;
    if (&input.encoding(metadata.codecs).codecs != &metadata.codecs || writer_.cuts(chunk) ||
        (input.size() > metadata.codecs.max_encoded() && !metadata.type.variable())) {
      return false;
    }
    const MutableBytes encoded = appender_.reserve(input.size());
    input.read(encoded, workspace_.call());
    bool strict = false;
    array.naming_errors(from, [&] { strict = metadata.codecs.check(encoded, workspace_); });
    if (!strict) return false;
    appender_.add(encoded.size());
    workspace_.call().counters().chunks_passed_through += 1;
    return true;
  }

  void reencode(const Box& part, const Dims& chunk, ObjectWriters::OpenObject& object,
                FunctionRef<void(Receiver&)> deliver) {
    if (!tile_buffer_)
      tile_buffer_.emplace(target_, writer_.chunk_layout(), 1, workspace_.reservation());
    tile_buffer_->begin(part);
    if (writer_.needs_old_values(part))
      writer_.load(part, chunk, object, *tile_buffer_, workspace_);
    deliver(*tile_buffer_);
    writer_.encode(part, chunk, *tile_buffer_, appender_, workspace_);
  }

  const ArrayRegion& target_;
  const ChunkWriter& writer_;
  Workspace& workspace_;
  ChunkAppender appender_;
  std::optional<TileBuffer> tile_buffer_;
};

// Whether the chunks of a source hold the same values in the same order as the target's. Its
// window starts at the corner of `box`, which is the part of the job that it holds.
bool has_same_chunks(const Grid& grid, const Window& window, const Box& box,
                     const ArrayRegion& target) {
  if (grid.chunks != target.grid.chunks) return false;
  for (int axis = 0; axis < grid.rank(); ++axis) {
    const std::int64_t chunk = grid.chunks[axis];
    if (chunk == 1) continue;
    const std::int64_t start = target.window.position(axis, box.lo[axis]) % chunk;
    if (grid.strides[axis] != target.grid.strides[axis] || window.step[axis] != 1 ||
        target.window.step[axis] != 1 || window.start[axis] % chunk != start ||
        (box.lo[axis] > 0 && start != 0)) {
      return false;
    }
  }
  return true;
}

bool can_pass_view_through(const ArrayRegion& view, const ArrayRegion& target) {
  const Metadata& to = *target.metadata;
  const std::string codecs = to.codecs.settings();
  for (LeafWalk walk(view, view.all()); walk.next();) {
    const Mapping& mapping = walk.mapping();
    const ViewLeaf::Encoding& from = walk.leaf().encoding();
    const ArrayDesc desc = desc_in_job(walk.leaf(), mapping);
    // An axis that the view drops may have longer chunks.
    const bool drops_values =
        walk.leaf().desc(mapping).grid.chunks.product() != desc.grid.chunks.product();
    if (!mapping.conversions.empty() || drops_values || from.swapped != to.swapped ||
        from.codecs != codecs || !walk.keeps_fill() ||
        !absence_carries_over({from.fill, from.fill_stated}, to) ||
        !has_same_chunks(desc.grid, desc.window, mapping.box, target)) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool can_pass_through(const ArrayRegion& source, const ArrayRegion& target) {
  const Metadata& from = *source.metadata;
  const Metadata& to = *target.metadata;
  if (from.view) return can_pass_view_through(source, target);
  return from.swapped == to.swapped && from.codecs.same_as(to.codecs) &&
         absence_carries_over({from.fill, from.fill_stated}, to) &&
         has_same_chunks(source.grid, source.window, source.all(), target);
}

Phase pass_through(ChunkedSource& source, const ArrayRegion& target, const ChunkWriter& writer,
                   ObjectWriters& objects) {
  return {.steps = [&](const Box& tile) { return source.steps(tile); },
          .run =
              [&](const Tile& /*tile*/, const Box& step, PrefetchBuffer* fetched,
                  Workspace& workspace) {
                PassThroughStep(target, writer, objects, workspace).run(source, step, fetched);
              },
          .source = &source};
}

}  // namespace headrace
