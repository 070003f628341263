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

// A local shard that grows while others read it. Its index is in front and has no checksum, so each
// entry can change by itself. Bytes that an entry points to never change, unless they are raw and
// only gain frames.
//
// Finished chunks follow one another. Those that a flush encodes before their time are set aside,
// beyond a hole, where they leave no waste once the file is cut to size. Thread-safe.
class LiveShard final : public ChunkSink {
 public:
  // How long replaced chunks stay, for readers that have the old entries.
  static constexpr std::chrono::milliseconds kGracePeriod{1000};

  // It keeps what the shard has of the first `frames`.
  LiveShard(const FrameLayout& layout, const Dims& position, std::int64_t frames, bool sync,
            Call& call);
  LiveShard(const LiveShard&) = delete;
  LiveShard& operator=(const LiveShard&) = delete;
  ~LiveShard() override;

  // Until the next release_replaced_chunks(), chunks are set aside.
  void begin_partial_chunks();
  void add(std::span<const Chunk> chunks, Bytes encoded) override;

  const std::string& key() const { return key_; }
  // Where it is now. Empty while all its chunks are absent.
  std::string path();
  // Lets readers see the chunks of the layers [first, last], which must be written. True if that
  // made the shard appear.
  bool publish_entries(std::int64_t first, std::int64_t last);
  // Once what was shown is durable: lets go of the chunks that it replaced. Returns when no reader
  // should want any of those.
  Clock::time_point release_replaced_chunks();

 private:
  struct ReservedRange {
    ByteRange range;
    std::optional<Clock::time_point> expiry;  // Empty while the stored index points there.
    Clock::duration grace = kGracePeriod;
  };

  // These need mutex_.
  void load_stored_index(std::int64_t frames);
  os::File open_file();
  void write_entries(const os::File& file, std::int64_t first, std::int64_t end);
  std::uint64_t first_free_offset(std::uint64_t from, std::uint64_t size);
  void append_chunks(const os::File& file, std::span<const Chunk> chunks, Bytes encoded);
  // The first slot of this layer or of any later one.
  std::int64_t first_slot(std::int64_t layer) const;

  const FrameLayout& layout_;
  const Dims position_;
  const std::string key_;
  const bool raw_;
  const bool sync_;
  Call& call_;

  std::mutex mutex_;  // Guards all below, and the writes, which would take turns anyway.
  ShardIndex index_;
  std::string path_;
  bool visible_ = false;
  std::uint64_t end_;
  std::optional<ByteRange> partial_range_;  // What the flush that is under way has taken.
  std::vector<ReservedRange> reserved_;
};

}  // namespace headrace::streaming
