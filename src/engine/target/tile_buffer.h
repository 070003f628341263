#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/array_region.h"
#include "engine/source/receiver.h"
#include "runtime/buffer.h"

namespace headrace {

// A tile in memory, as one block for each of the target's chunks, laid out as its codec wants it.
// It is reused from tile to tile. Threads may deliver different boxes concurrently.
//
// Each chunk has a state, so that fill values are written only when they are needed:
// - begin() makes all chunks `written`, and does not clear the memory. The source must then deliver
//   each of the job's values once.
// - load() makes a chunk `loaded`. Its old values must be complete before the job's values arrive.
// - absent() makes a `written` chunk `all_fill` if one call covers all of the job's part of it, and
//   touches no memory. Otherwise it writes the source's fill value.
// - unreadable() makes a chunk `unreadable`, and its values are then meaningless.
//
// A chunk's bytes are complete only after finish(), which writes the fill values that were put off.
class TileBuffer final : public Receiver {
 public:
  // How the values of each chunk are arranged and written.
  struct ChunkLayout {
    bool split = false;    // As byte planes: byte k of every value is in plane k.
    bool swapped = false;  // In the opposite of the machine's byte order.
    Bytes source_fill;     // The value of what the source reports as absent.
    // If set, each chunk starts this far into a page, as it will in its file.
    std::optional<std::size_t> page_offset = {};
    // Write with non-temporal stores, for a tile that is far larger than the CPU cache.
    bool past_cache = false;
  };

  enum class ChunkState : std::uint8_t {
    written,   // The job's values are in place, or on their way.
    loaded,    // The job's values go on top of the chunk's old values.
    all_fill,  // The job's values are all the source's fill, which has not been written out.
    unreadable,
  };

  // `capacity` is in chunks. `target` must outlive the buffer.
  TileBuffer(const ArrayRegion& target, const ChunkLayout& chunk_layout, std::int64_t capacity,
             MemoryReservation& reservation);

  // The bytes that each chunk takes in the buffer.
  static std::size_t chunk_stride(std::size_t chunk_size, const ChunkLayout& chunk_layout);
  // Makes the pages resident now, rather than while values arrive.
  void touch();

  // Starts a new tile, which may have at most `capacity` chunks.
  void begin(const Box& tile);
  // For a chunk that the job does not cover: a receiver for its old values, in array coordinates.
  MemoryReceiver load(const Dims& chunk);

  void put(const Box& box, const Values& values) override;
  void absent(const Box& box) override;
  void unreadable(const Box& box) override;

  // Where the values of `part`, which lies in this chunk, are held.
  MutableValues place_of(const Box& part, const Dims& chunk) const;
  ChunkState state(const Dims& chunk) const { return states_[index_of(chunk)]; }
  // Returns the whole chunk. Unless it was loaded, the target's fill is written around `part`.
  MutableBytes finish(const Box& part, const Dims& chunk);
  // Whether a finished chunk is all the target's fill.
  bool is_fill(Bytes chunk) const;

 private:
  std::size_t index_of(const Dims& chunk) const {
    return dot(chunk, index_strides_) - first_index_;
  }
  // The chunk's values from its corner on, without the job's steps.
  MutableValues values_of(const Dims& chunk) const;
  // Fills `part` of a chunk, and the same part of the next `count` - 1 chunks along the last axis.
  void copy_in(const Box& part, const Dims& chunk, Values values, std::int64_t count = 1) const;

  const ArrayRegion& target_;
  const ChunkLayout chunk_layout_;
  const DataType& type_;
  const std::size_t chunk_size_;
  const std::size_t chunk_stride_;
  std::vector<std::byte> stored_fill_;  // The target's, in the tile buffer's byte order.
  MutableValues first_chunk_;
  Buffer buffer_;
  std::unique_ptr<StringArena> characters_;  // Null unless these are strings.
  std::vector<std::atomic<ChunkState>> states_;

  Box tile_;
  Dims index_strides_;
  std::int64_t first_index_ = 0;
};

}  // namespace headrace
