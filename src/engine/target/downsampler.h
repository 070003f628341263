#pragma once

#include "engine/target/chunk_writer.h"
#include "plan/job.h"

namespace headrace {

// The common grid of two neighbouring pyramid levels, in the finer one's coordinates. Its chunks
// are the smallest boxes of whole chunks in both levels, and its shards those of whole objects.
Grid joint_grid(const Grid& fine, const Grid& coarse, const Halving& halving);

// Turns a job that writes `fine` into one that also writes fine.coarser.
void add_halving(const WriteTarget& fine, Job& job);

// Encodes a tile, and makes the next level of a pyramid from it in the same pass. Thread-safe.
//
// Invariants:
// - Tiles and steps consist of whole chunks of the joint grid. So one worker makes whole chunks of
//   both levels from one step, and no coarse chunk is kept from step to step.
// - Within a joint chunk, values are reduced one cell at a time. A cell is made of whole fine
//   chunks and of whole groups of values that become one. It is reduced before its chunks are
//   encoded, because encoding may rearrange a chunk in place.
// - A cell that is all fill is not reduced, but is marked absent in the coarse level.
// - Each level has its own objects in the journal, and skips those that an earlier run finished.
//   Both use the finer target's shared committer, which must be set.
class Downsampler {
 public:
  // The arguments must outlive it. `writer` and `objects` are those of the finer level.
  Downsampler(const WriteTarget& fine, SourceFillValue fill, const ChunkWriter& writer,
              ObjectWriters& objects, bool sync, Call& call);

  // The finer region on the joint grid, to which tiles must be aligned.
  const ArrayRegion& joint() const { return joint_; }
  // Whether an earlier run finished all of the coarser level's objects that `box` contributes to.
  bool finished(const Box& box) const { return coarse_objects_.finished(halved(box)); }
  // Encodes `box` in both levels. It must consist of whole chunks of the joint grid.
  void encode(const Box& box, TileBuffer& tile_buffer, Workspace& workspace);

 private:
  struct DownsampleScratch;

  Box halved(const Box& box) const;
  void encode_joint_chunk(const Box& box, TileBuffer& tile_buffer, DownsampleScratch& scratch,
                          Workspace& workspace);
  void reduce(const Box& cell, TileBuffer& tile_buffer, DownsampleScratch& scratch) const;
  Values values_in(const Box& part, const Dims& chunk, TileBuffer& tile_buffer) const;

  const ArrayRegion& fine_;
  const ArrayRegion& coarse_;
  const Halving& halving_;
  const ChunkWriter& writer_;
  ObjectWriters& objects_;
  ArrayRegion joint_;
  const Dims cell_;     // One chunk, or two along each halved axis on which its extent is odd.
  const bool gathers_;  // A cell must be copied to a dense buffer before it is reduced.
  ObjectWriters coarse_objects_;
  const ChunkWriter coarse_writer_;
};

}  // namespace headrace
