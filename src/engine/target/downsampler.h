#pragma once

#include "engine/target/chunk_writer.h"
#include "plan/job.h"

namespace headrace {

// The grid whose chunks and shards are the smallest boxes of whole chunks, and of whole objects, in
// both of two neighbouring levels. It is in the finer one's coordinates.
Grid joint_grid(const Grid& fine, const Grid& coarse, const Halving& halving);

// Turns a job that writes `fine` into one that also writes fine.coarser.
void add_halving(const WriteTarget& fine, Job& job);

// Encodes a tile buffer, and with it the next level of a pyramid. Thread-safe.
class Downsampler {
 public:
  // It borrows its arguments. `writer` and `objects` are the finer level's.
  Downsampler(const WriteTarget& fine, SourceFill fill, const ChunkWriter& writer,
              ObjectWriters& objects, bool sync, Call& call);

  // The finer region on the joint grid, which tiles must keep to.
  const Region& joint() const { return joint_; }
  // Whether an earlier run finished all that the coarser level has of `box`.
  bool finished(const Box& box) const { return coarse_objects_.finished(halved(box)); }
  // `box` is made of the joint grid's chunks.
  void encode(const Box& box, TileBuffer& tile_buffer, Workspace& workspace);

 private:
  struct DownsampleScratch;

  Box halved(const Box& box) const;
  void encode_joint_chunk(const Box& box, TileBuffer& tile_buffer, DownsampleScratch& scratch,
                          Workspace& workspace);
  void reduce(const Box& cell, TileBuffer& tile_buffer, DownsampleScratch& scratch) const;
  Values values_in(const Box& part, const Dims& chunk, TileBuffer& tile_buffer) const;

  const Region& fine_;
  const Region& coarse_;
  const Halving& halving_;
  const ChunkWriter& writer_;
  ObjectWriters& objects_;
  Region joint_;
  const Dims cell_;     // What is reduced at a time: one chunk, or two where their extent is odd.
  const bool gathers_;  // The kernel cannot read a cell where it lies.
  ObjectWriters coarse_objects_;
  const ChunkWriter coarse_writer_;
};

}  // namespace headrace
