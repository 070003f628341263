#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/os/os.h"
#include "format/chunk_sink.h"
#include "format/shard_index.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// A local shard that grows in place while others read it. Thread-safe. The file is laid out as:
//
//   front index | complete chunks | gap | partly filled chunks from flushes
//
// Invariants:
// - The front index has no checksum, so each entry can be updated on its own. add() changes only
//   the index in memory. The stored entries change in publish_entries(), after their chunks are
//   written.
// - Bytes that a stored entry points to never change. The exception is an uncompressed chunk, which
//   is overwritten in place, since it keeps its size and only gains frames.
// - A reader may still hold an entry that has been replaced, so the old bytes stay reserved for a
//   grace period before they are reused.
// - Complete chunks are appended one after another. Partly filled ones lie beyond a gap, so that
//   sealing the shard truncates them away and leaves no wasted space.
// - A new shard is a draft in the staging folder until its first entries are published.
class LiveShard final : public ChunkSink {
 public:
  // How long replaced chunks stay intact. It should cover the time between a reader's reading of
  // the index and of a chunk. A longer period delays sealing and close().
  static constexpr std::chrono::milliseconds kGracePeriod{1000};

  // Opens the shard at this grid position. It keeps the stored chunks that hold any of the array's
  // first `frames` frames, and drops the others.
  LiveShard(const FrameLayout& layout, const Dims& position, std::int64_t frames, bool sync,
            Call& call);
  LiveShard(const LiveShard&) = delete;
  LiveShard& operator=(const LiveShard&) = delete;
  ~LiveShard() override;

  // Until the next release_replaced_chunks(), added chunks are partly filled, and go beyond the
  // gap.
  void begin_partial_chunks();
  void add(std::span<const Chunk> chunks, Bytes encoded) override;

  // As ObjectSink::add_in_pieces().
  void add_in_pieces(const Chunk& chunk, NextPiece next);

  const std::string& root_key() const { return address_.root_key; }
  // The file's current path. Empty as long as all of its chunks are absent.
  std::string path();
  // Stores the index entries of the layers [first, last], whose chunks must have been added.
  // Returns true if that moved a new shard to its key.
  bool publish_entries(std::int64_t first, std::int64_t last);
  // Call it once the published entries are durable. Starts the grace period of the chunks that they
  // replaced, and returns when the last grace period ends.
  Clock::time_point release_replaced_chunks();

 private:
  // Bytes with partly filled chunks, which must not be overwritten yet.
  struct ReservedRange {
    ByteRange range;
    std::optional<Clock::time_point> expiry;  // Empty while the stored index points there.
    Clock::duration grace = kGracePeriod;
  };

  // The methods from here on need mutex_.
  void load_stored_index(std::int64_t frames);
  os::File open_file();
  void write_entries(const os::File& file, std::int64_t first, std::int64_t end);
  // The first offset, at or after `from`, at which `size` bytes overlap no reserved range.
  std::uint64_t first_free_offset(std::uint64_t from, std::uint64_t size);
  ByteRange append_chunks(const os::File& file, std::span<const Chunk> chunks, Bytes encoded);
  // The shard's slots that belong to the layers [first, last], in ascending order.
  std::vector<std::int64_t> slots_of_layers(std::int64_t first, std::int64_t last) const;

  const FrameLayout& layout_;
  const Dims position_;
  const ObjectAddress address_;
  const std::string final_path_;
  const bool raw_;  // The chunks have no codecs.
  const bool sync_;
  Call& call_;

  // Guards all below. It is also held during writes, which the file system would serialize anyway.
  std::mutex mutex_;
  ShardIndex index_;
  std::string path_;
  bool visible_ = false;                    // The file is at its key, and not a draft.
  std::uint64_t end_;                       // The end of the complete chunks.
  std::optional<ByteRange> partial_range_;  // The bytes that the current flush has written.
  std::vector<ReservedRange> reserved_;     // Sorted by offset.
};

}  // namespace headrace::streaming
