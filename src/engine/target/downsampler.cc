#include "engine/target/downsampler.h"

#include <numeric>

namespace headrace {
namespace {

Dims reduced_at_a_time(const Grid& fine, const Halving& halving) {
  return each_axis(fine.rank(), [&](int axis) {
    const std::int64_t chunk = fine.chunks[axis];
    return chunk >= fine.shape[axis] ? chunk : std::lcm(chunk, halving.factors[axis]);
  });
}

// The kernel reads a cell in place only if that is one chunk, in native byte order, whose last axis
// is contiguous.
bool must_gather(const ArrayRegion& fine, const Dims& cell) {
  return cell != fine.grid.chunks || fine.metadata->swapped ||
         fine.grid.strides[fine.grid.rank() - 1] != 1;
}

// How many cells of this size one of the joint grid's holds, at most.
Dims cells_within(const Dims& joint, const Dims& shape, const Dims& size) {
  return each_axis(joint.rank(),
                   [&](int a) { return ceil_div(std::min(joint[a], shape[a]), size[a]); });
}

std::int64_t coarse_chunks_within(const Grid& joint, const Grid& coarse, const Halving& halving) {
  return cells_within(halving.halved(joint.chunks), coarse.shape, coarse.chunks).product();
}

MutableValues dense_values(const Buffer& buffer, const Dims& shape, std::size_t size, bool split) {
  const std::size_t planes = split ? size : 1;
  MutableValues values = {.planes = {},
                          .split = split,
                          .strides = c_strides(shape, static_cast<std::int64_t>(size / planes))};
  for (std::size_t k = 0; k < planes; ++k) values.planes[k] = buffer.data() + k * shape.product();
  return values;
}

Values read_only(const MutableValues& values) {
  Values result = {.planes = {}, .split = values.split, .strides = values.strides};
  std::ranges::copy(values.planes, result.planes.begin());
  return result;
}

}  // namespace

Grid joint_grid(const Grid& fine, const Grid& coarse, const Halving& halving) {
  const int rank = fine.rank();
  // Where one coarse cell has the whole axis, its extent does not matter.
  const auto joint = [&](int axis, std::int64_t own, std::int64_t other) {
    return other >= coarse.shape[axis] ? round_up(std::max<std::int64_t>(fine.shape[axis], 1), own)
                                       : std::lcm(own, halving.factors[axis] * other);
  };
  Grid grid = fine;
  grid.chunks = each_axis(rank, [&](int a) { return joint(a, fine.chunks[a], coarse.chunks[a]); });
  grid.shards = each_axis(rank, [&](int a) {
    return joint(a, std::lcm(fine.shards[a], grid.chunks[a]), coarse.shards[a]);
  });
  grid.strides = c_strides(grid.chunks);
  grid.slots_along = each_axis(rank, [&](int a) { return grid.shards[a] / grid.chunks[a]; });
  grid.slot_strides = c_strides(grid.slots_along);
  grid.objects_along =
      each_axis(rank, [&](int a) { return ceil_div(grid.shape[a], grid.shards[a]); });
  grid.object_strides = c_strides(grid.objects_along);
  return grid;
}

void add_halving(const WriteTarget& fine, Job& job) {
  const Grid& grid = fine.region.grid;
  const ArrayRegion& coarse = fine.coarser->region;
  const ArrayDesc coarse_desc = coarse.desc();
  ArrayDesc& desc = job.target;
  desc.grid = joint_grid(grid, coarse.grid, fine.halving);
  desc.raw = desc.raw && coarse_desc.raw && desc.max_encoded == coarse_desc.max_encoded;
  desc.max_encoded = std::max(desc.max_encoded, coarse_desc.max_encoded);
  desc.index_size = std::max(desc.index_size, coarse_desc.index_size);
  if (desc.index_size > 0 && desc.grid.slots() > 1) {
    const std::int64_t objects = cells_within(desc.grid.shards, grid.shape, grid.shards).product();
    // The finer level's objects and one of the coarser's. The cap keeps the count within an int.
    job.real_objects_per_object = static_cast<int>(std::min<std::int64_t>(objects, 1 << 20)) + 1;
  }

  const Dims cell = reduced_at_a_time(grid, fine.halving);
  const auto bytes = [&](const Dims& shape, std::int64_t count = 1) {
    return Buffer::footprint(count * shape.product() * job.value_size);
  };
  desc.codec.encode_memory =
      std::max(desc.codec.encode_memory, coarse_desc.codec.encode_memory) +
      bytes(coarse.grid.chunks, coarse_chunks_within(desc.grid, coarse.grid, fine.halving)) +
      bytes(fine.halving.halved(cell)) + (must_gather(fine.region, cell) ? bytes(cell) : 0);
}

// One worker's buffers.
struct Downsampler::DownsampleScratch {
  TileBuffer coarse;  // The coarse chunks of one joint chunk.
  Buffer gathered;    // One cell, if gathers_ is set.
  Buffer reduced;     // One cell after reduction.
};

Downsampler::Downsampler(const WriteTarget& fine, SourceFillValue fill, const ChunkWriter& writer,
                         ObjectWriters& objects, bool sync, Call& call)
    : fine_(fine.region),
      coarse_(fine.coarser->region),
      halving_(fine.halving),
      writer_(writer),
      objects_(objects),
      joint_(fine_),
      cell_(reduced_at_a_time(fine_.grid, halving_)),
      gathers_(must_gather(fine_, cell_)),
      coarse_objects_(*fine.coarser, sync, *fine.committer, call),
      coarse_writer_(*fine.coarser, fill, coarse_objects_) {
  joint_.grid = joint_grid(fine_.grid, coarse_.grid, halving_);
}

Box Downsampler::halved(const Box& box) const {
  return {halving_.halved(box.lo), halving_.halved(box.hi)};
}

void Downsampler::encode(const Box& box, TileBuffer& tile_buffer, Workspace& workspace) {
  const std::size_t size = fine_.metadata->type.size;
  MemoryReservation& reservation = workspace.reservation();
  DownsampleScratch scratch = {
      .coarse = {coarse_, coarse_writer_.chunk_layout(),
                 coarse_chunks_within(joint_.grid, coarse_.grid, halving_), reservation},
      .gathered = {gathers_ ? cell_.product() * size : 0, reservation},
      .reduced = {halving_.halved(cell_).product() * size, reservation}};
  fine_.window.for_each_cell(box, joint_.grid.chunks, [&](const Box& part, const Dims& /*cell*/) {
    encode_joint_chunk(part, tile_buffer, scratch, workspace);
  });
}

void Downsampler::encode_joint_chunk(const Box& box, TileBuffer& tile_buffer,
                                     DownsampleScratch& scratch, Workspace& workspace) {
  const auto append = [&](const Box& all, const ArrayRegion& region, const ChunkWriter& writer,
                          TileBuffer& from, ChunkAppender& appender) {
    region.window.for_each_cell(all, region.grid.chunks, [&](const Box& part, const Dims& chunk) {
      if (appender.enter(chunk) != nullptr) writer.encode(part, chunk, from, appender, workspace);
    });
  };
  const bool reduces = !finished(box);
  scratch.coarse.begin(halved(box));
  ChunkAppender appender(objects_, fine_, workspace);
  // Each cell is encoded while it is still in the cache.
  fine_.window.for_each_cell(box, cell_, [&](const Box& cell, const Dims& /*position*/) {
    if (reduces) reduce(cell, tile_buffer, scratch);
    append(cell, fine_, writer_, tile_buffer, appender);
  });
  appender.finish_chunks();
  ChunkAppender coarse_appender(coarse_objects_, coarse_, workspace);
  append(halved(box), coarse_, coarse_writer_, scratch.coarse, coarse_appender);
  coarse_appender.finish_chunks();
}

Values Downsampler::values_in(const Box& part, const Dims& chunk, TileBuffer& tile_buffer) const {
  const Bytes bytes = tile_buffer.finish(part, chunk);
  const TileBuffer::ChunkLayout chunk_layout = writer_.chunk_layout();
  const std::size_t planes = chunk_layout.split ? fine_.metadata->type.size : 1;
  const auto unit = static_cast<std::int64_t>(fine_.metadata->type.size / planes);
  Values values = {
      .planes = {},
      .split = chunk_layout.split,
      .swapped = chunk_layout.swapped,
      .strides = each_axis(part.rank(), [&](int a) { return fine_.grid.strides[a] * unit; })};
  for (std::size_t k = 0; k < planes; ++k) values.planes[k] = &bytes[k * bytes.size() / planes];
  return values;
}

void Downsampler::reduce(const Box& cell, TileBuffer& tile_buffer,
                         DownsampleScratch& scratch) const {
  const DataType& type = fine_.metadata->type;
  const Dims& chunks = fine_.grid.chunks;
  bool all_fill = true;
  fine_.window.for_each_cell(cell, chunks, [&](const Box& /*part*/, const Dims& chunk) {
    all_fill = all_fill && tile_buffer.state(chunk) == TileBuffer::ChunkState::all_fill;
  });
  if (all_fill) return scratch.coarse.absent(halved(cell));

  const Dims shape = cell.shape();
  Values from;
  fine_.window.for_each_cell(cell, chunks, [&](const Box& part, const Dims& chunk) {
    from = values_in(part, chunk, tile_buffer);
    if (!gathers_) return;
    MutableValues to = dense_values(scratch.gathered, shape, type.size, from.split);
    to.offset = dot(part.lo, to.strides) - dot(cell.lo, to.strides);
    copy_values(to, from, part.shape(), type);
    from = read_only(to);
  });
  const MutableValues to = dense_values(scratch.reduced, halving_.halved(shape), type.size,
                                        coarse_writer_.chunk_layout().split);
  halve(to, from, shape, halving_, type);
  scratch.coarse.put(halved(cell), read_only(to));
}

}  // namespace headrace
