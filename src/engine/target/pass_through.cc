#include "engine/target/pass_through.h"

#include <optional>

namespace headrace {
namespace {

// Copies the chunks of one step, on one worker.
class PassThroughStep {
 public:
  PassThroughStep(StoredSource& source, const ArrayRegion& target, const ChunkWriter& writer,
                  ObjectWriters& objects, Workspace& workspace)
      : source_(source),
        target_(target),
        writer_(writer),
        workspace_(workspace),
        appender_(objects, target, workspace) {}

  void run(const Box& step, PrefetchBuffer* fetched) {
    const auto stored = [&](const Box& part, const Dims& from, const ChunkInput& input) {
      const Dims chunk = target_.window.cells(part, target_.grid.chunks).lo;
      ObjectWriters::OpenObject* const object = appender_.enter(chunk);
      if (object == nullptr || copy_encoded(part, from, chunk, input)) return;
      reencode(part, chunk, *object, [&](Receiver& tile_buffer) {
        source_.place(part, from, input, tile_buffer, workspace_);
      });
    };
    const auto absent = [&](const Box& box) {
      target_.window.for_each_cell(
          box, target_.grid.chunks, [&](const Box& part, const Dims& chunk) {
            ObjectWriters::OpenObject* const object = appender_.enter(chunk);
            if (object == nullptr) return;
            if (!writer_.needs_old_values(part) && writer_.may_omit(chunk))
              return appender_.add_absent();
            reencode(part, chunk, *object,
                     [&](Receiver& tile_buffer) { tile_buffer.absent(part); });
          });
    };
    source_.for_each_chunk(
        step, fetched,
        {.stored = stored, .absent = absent, .unreadable = absent, .takes_whole = true},
        workspace_);
    appender_.finish_chunks();
  }

 private:
  // Copies source chunk `from` to target chunk `chunk` as it is. False if it must be re-encoded.
  bool copy_encoded(const Box& part, const Dims& from, const Dims& chunk, const ChunkInput& input) {
    // Otherwise values that were not selected would come along, hidden beyond the array's edge.
    if (!source_.region().covers(part, from, target_.grid.chunks) ||
        !target_.covers(part, chunk, target_.grid.chunks) || writer_.needs_old_values(part)) {
      return false;
    }
    const Metadata& metadata = *source_.region().metadata;
    if (&input.encoding(metadata.codecs).codecs != &metadata.codecs || writer_.cuts(chunk) ||
        (input.size() > metadata.codecs.max_encoded() && !metadata.type.variable())) {
      return false;
    }
    const MutableBytes encoded = appender_.reserve(input.size());
    input.read(encoded, workspace_.call());
    bool strict = false;
    source_.naming_errors(from, [&] { strict = metadata.codecs.check(encoded, workspace_); });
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

  StoredSource& source_;
  const ArrayRegion& target_;
  const ChunkWriter& writer_;
  Workspace& workspace_;
  ChunkAppender appender_;
  std::optional<TileBuffer> tile_buffer_;
};

}  // namespace

bool can_pass_through(const ArrayRegion& source, const ArrayRegion& target) {
  const Metadata& from = *source.metadata;
  const Metadata& to = *target.metadata;
  const Dims& chunks = source.grid.chunks;
  if (chunks != target.grid.chunks || from.swapped != to.swapped ||
      !from.codecs.same_as(to.codecs) || !absence_carries_over({from.fill, from.fill_stated}, to)) {
    return false;
  }
  for (int axis = 0; axis < chunks.rank(); ++axis) {
    if (chunks[axis] == 1) continue;
    if (source.grid.strides[axis] != target.grid.strides[axis] || source.window.step[axis] != 1 ||
        target.window.step[axis] != 1 ||
        source.window.start[axis] % chunks[axis] != target.window.start[axis] % chunks[axis]) {
      return false;
    }
  }
  return true;
}

Phase pass_through(StoredSource& source, const ArrayRegion& target, const ChunkWriter& writer,
                   ObjectWriters& objects) {
  return {.steps = [&](const Box& tile) { return source.steps(tile); },
          .run =
              [&](const Tile& /*tile*/, const Box& step, PrefetchBuffer* fetched,
                  Workspace& workspace) {
                PassThroughStep(source, target, writer, objects, workspace).run(step, fetched);
              },
          .source = &source};
}

}  // namespace headrace
