#include "stream/layer_encoder.h"

#include <algorithm>

#include "engine/source/chunk_decoder.h"
#include "engine/target/chunk_batch.h"
#include "format/n5/block.h"
#include "runtime/timing.h"

namespace headrace {
namespace {

void encode_from_sheet(const Course& course, const Stage& stage, const Dims& chunk, Sheet& sheet,
                       ChunkBatch& batch, Desk& desk) {
  const Metadata& metadata = course.metadata;
  const Box part = course.cell(chunk, course.grid().chunks);
  if (course.frame_at(part.lo) >= stage.end && metadata.fill_stated) return batch.add_absent();
  Canvas& canvas = sheet.gather(part, stage.end, desk);
  const MutableBytes values = canvas.finish(part, chunk);
  if (metadata.fill_stated && canvas.is_fill(values)) return batch.add_absent();

  Dims within = part.shape();
  within[0] = std::min(within[0], ceil_div(stage.end, course.step_frames) - part.lo[0]);
  // z5py takes an N5 block for a whole one unless it is cut just as the shape that it holds says.
  const bool cuts =
      header_size(metadata) > 0 && within != course.grid().chunks && !stage.has_other_shapes;
  batch.encode(values, metadata.codecs.takes_planes(metadata.type.size), cuts ? &within : nullptr);
}

}  // namespace

void encode_chunks(const Course& course, const Stage& stage, std::int64_t first, std::int64_t last,
                   Sheet& sheet, Outlet& outlet, Desk& desk) {
  Call& call = desk.workspace.call();
  const Timed timed(call, Work::encode);
  const Grid& grid = course.grid();
  const Box chunks = course.region.window.cells(course.layers.box(stage.layer), grid.chunks);
  ChunkBatch batch(course.metadata, desk.workspace);
  Dims object;
  ChunkSink* sink = nullptr;
  const auto settle = [&] {
    const Timed writing(call, Work::write);
    if (sink != nullptr) outlet.settle(object, batch.write());
  };
  for (std::int64_t number = first; number < last; ++number) {
    call.check();
    Dims chunk = unravel(number, chunks.shape());
    for (int axis = 0; axis < grid.rank(); ++axis) chunk[axis] += chunks.lo[axis];
    const Dims position =
        each_axis(grid.rank(), [&](int axis) { return chunk[axis] / grid.slots_along[axis]; });
    if (position != object) {
      settle();
      object = position;
      sink = &outlet.enter(object, stage, desk.workspace);
    }
    batch.aim(sink, grid.slot_of(chunk));
    encode_from_sheet(course, stage, chunk, sheet, batch, desk);
  }
  settle();
}

}  // namespace headrace
