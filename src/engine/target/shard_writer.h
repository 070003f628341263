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

  // Starts with the chunks in these slots of the shard `old`. Call it before any add(). They keep
  // their offsets, so that the store may be able to reuse the bytes. Otherwise they are copied
  // through `buffer`.
  void start_from(const StoredObject& old, std::span<const std::int64_t> slots,
                  MutableBytes buffer);
  void add(std::span<const Chunk> chunks, Bytes encoded) override;
  // As add(), for one chunk whose bytes need not all be in memory at once.
  void add_in_pieces(const Chunk& chunk, NextPiece next);
  void set_block_extents(const Dims& extents) override;
  // Copies each chunk of `old` whose slot was not added, still compressed, through `buffer`.
  void keep_rest_of(const StoredObject& old, MutableBytes buffer);
  // Makes finish() return a shard even if it has no chunk.
  void keep_even_if_empty() { draft(); }
  bool empty() const { return !draft_; }
  // The sealed draft, or null if no chunk is present.
  std::unique_ptr<Draft> finish();

  const std::string& key() const { return key_; }
  // The object's size. Valid after finish().
  std::uint64_t size() const { return end_; }

 private:
  Draft& draft();
  // Gives the chunks their place, and returns the range of them all.
  ByteRange place(std::span<const Chunk> chunks);
  // Appends this range of `old` to the draft.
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
