#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/region.h"
#include "engine/source/receiver.h"
#include "runtime/buffer.h"

namespace headrace {

// A tile in memory, as one buffer for each of the target's chunks, laid out as its codec wants
// them.
class TileBuffer final : public Receiver {
 public:
  struct Style {
    bool split = false;
    bool swapped = false;
    Bytes source_fill;
    // If set, each chunk starts this far into a page, as it will in its file.
    std::optional<std::size_t> page_offset = {};
    bool past_cache = false;  // The tile is far larger than any cache.
  };

  enum class ChunkState : std::uint8_t {
    written,  // The job's values are in place, or on their way.
    loaded,   // The same, on top of the chunk's old values.
    all_fill,    // They are all the source's fill, which has not been written out.
    unreadable,
  };

  TileBuffer(const Region& target, const Style& style, std::int64_t capacity,
             MemoryReservation& reservation);

  // What each chunk takes of the buffer.
  static std::size_t chunk_stride(std::size_t chunk_size, const Style& style);
  // Makes the pages resident now, rather than while values arrive.
  void touch();

  // The tile may have at most `capacity` chunks.
  void begin(const Box& tile);
  // For a chunk that the job does not cover: where its old values go, in the array's coordinates.
  // That must be over before the job's values come.
  MemoryReceiver load(const Dims& chunk);

  void put(const Box& box, const Values& values) override;
  void absent(const Box& box) override;
  void unreadable(const Box& box) override;

  // Where the values of `part`, which lies in this chunk, are held.
  MutableValues place_of(const Box& part, const Dims& chunk) const;
  ChunkState state(const Dims& chunk) const { return states_[index_of(chunk)]; }
  // The whole chunk, with the target's fill around `part` unless it was loaded.
  MutableBytes finish(const Box& part, const Dims& chunk);
  // Whether a finished chunk is all the target's fill.
  bool is_fill(Bytes chunk) const;

 private:
  std::size_t index_of(const Dims& chunk) const {
    return dot(chunk, index_strides_) - first_index_;
  }
  // From the chunk's corner, a value at a time.
  MutableValues values_of(const Dims& chunk) const;
  void copy_in(const Box& part, const Dims& chunk, const Values& values) const;

  const Region& target_;
  const Style style_;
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
