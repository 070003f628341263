#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/chunk_sink.h"
#include "format/locator.h"

namespace headrace {

// Builds one object from chunks that arrive in any order, holding only the index in memory. In an
// array without shards, the object is its one chunk. Thread-safe until finish().
class ShardWriter final : public ChunkSink {
 public:
  ShardWriter(Store& store, const Metadata& metadata, std::string key, const DraftOptions& options,
              Call& call);

  // Before any add(): takes the chunks in these slots from the shard `old` and leaves them at their
  // offsets, so that the store may spare the copying. Otherwise that goes by way of `buffer`.
  void go_on_from(const StoredObject& old, std::span<const std::int64_t> slots,
                  MutableBytes buffer);
  void add(std::span<const Chunk> chunks, Bytes encoded) override;
  void cut_to(const Dims& extents) override;
  // Takes every chunk that was not added from `old`, still compressed, by way of `buffer`.
  void keep_rest_of(const StoredObject& old, MutableBytes buffer);
  // Makes a shard count as present, though it may have no chunk.
  void keep_even_if_empty() { draft(); }
  bool empty() const { return !draft_; }
  // The sealed draft, or null if no chunk is present.
  std::unique_ptr<Draft> finish();

  const std::string& key() const { return key_; }
  // After finish().
  std::uint64_t size() const { return end_; }

 private:
  Draft& draft();
  // To the end of the draft.
  void copy(const Object& old, ByteRange run, MutableBytes buffer);

  Store& store_;
  const std::string key_;
  const DraftOptions options_;
  Call& call_;
  bool index_at_start_ = false;

  std::mutex mutex_;  // Guards all below, but not the writes to the draft.
  std::optional<ShardIndex> index_;
  std::vector<std::byte> header_;
  std::vector<bool> added_;
  std::unique_ptr<Draft> draft_;
  std::uint64_t end_ = 0;
};

}  // namespace headrace
