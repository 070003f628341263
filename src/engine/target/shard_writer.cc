#include "engine/target/shard_writer.h"

#include <algorithm>

#include "format/n5/block.h"
#include "runtime/timing.h"

namespace headrace {

ShardWriter::ShardWriter(Store& store, const Metadata& metadata, std::string key,
                         const DraftOptions& options, Call& call)
    : store_(store),
      key_(std::move(key)),
      options_(options),
      call_(call),
      added_(static_cast<std::size_t>(metadata.grid.slots())) {
  if (header_size(metadata) > 0) set_block_extents(metadata.grid.chunks);
  if (!metadata.sharding) return;
  index_.emplace(*metadata.sharding, metadata.grid.slots());
  index_at_start_ = metadata.sharding->index_at_start;
  if (index_at_start_) end_ = index_->bytes().size();
}

Draft& ShardWriter::draft() {
  if (!draft_) draft_ = store_.draft(key_, options_, call_);
  return *draft_;
}

ByteRange ShardWriter::place(std::span<const Chunk> chunks) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t start = end_;
  for (const Chunk& chunk : chunks) {
    HEADRACE_ASSERT(!added_[chunk.slot]);
    added_[chunk.slot] = true;
    if (index_ && chunk.size > 0) index_->set(chunk.slot, {end_, chunk.size});
    end_ += chunk.size;
  }
  if (end_ > start) draft();
  return {start, end_ - start};
}

void ShardWriter::add(std::span<const Chunk> chunks, Bytes encoded) {
  const ByteRange range = place(chunks);
  HEADRACE_ASSERT(range.size == encoded.size());
  if (encoded.empty()) return;
  const ScopedTimer timed(call_, Work::write);
  draft_->write(range.offset, encoded);
}

void ShardWriter::add_in_pieces(const Chunk& chunk, NextPiece next) {
  const ByteRange range = place({&chunk, 1});
  for (std::uint64_t at = range.offset; at < range.end();) {
    const Bytes piece = next();
    HEADRACE_ASSERT(!piece.empty() && piece.size() <= range.end() - at);
    const ScopedTimer timed(call_, Work::write);
    draft_->write(std::exchange(at, at + piece.size()), piece);
  }
}

void ShardWriter::set_block_extents(const Dims& extents) {
  const std::scoped_lock lock(mutex_);
  HEADRACE_ASSERT(!draft_);
  header_ = n5_header(extents);
  end_ = header_.size();
}

void ShardWriter::keep_rest_of(const StoredObject& old, MutableBytes buffer) {
  if (!index_ || !old.index) return;
  std::vector<std::uint32_t> kept;
  for (std::uint32_t slot = 0; slot < added_.size(); ++slot) {
    if (!added_[slot] && old.index->find(slot)) kept.push_back(slot);
  }
  const auto range_of = [&](std::uint32_t slot) { return old.find(slot).value_or(ByteRange()); };
  std::ranges::sort(kept, {}, [&](std::uint32_t slot) { return range_of(slot).offset; });
  // Chunks that are adjacent in the old shard are coalesced into one copy.
  for (auto next = kept.begin(); next != kept.end();) {
    ByteRange run = {range_of(*next).offset, 0};
    for (; next != kept.end() && range_of(*next).offset == run.end(); ++next) {
      index_->set(*next, {end_ + run.size, range_of(*next).size});
      run.size += range_of(*next).size;
    }
    copy(*old.object, run, buffer);
  }
}

void ShardWriter::start_from(const StoredObject& old, std::span<const std::int64_t> slots,
                             MutableBytes buffer) {
  HEADRACE_ASSERT(index_ && !draft_);
  std::uint64_t kept_end = end_;
  std::uint64_t kept_size = 0;
  for (const std::int64_t slot : slots) {
    const auto range = old.find(slot);
    if (!range) continue;
    index_->set(slot, *range);
    kept_end = std::max(kept_end, range->end());
    kept_size += range->size;
  }
  if (kept_size == 0) return;
  // Some services can only reuse all of an object, including unused bytes at its end. That is
  // allowed while it adds at most a sixteenth to the chunks that are kept.
  const std::uint64_t max_size = std::max(kept_end, kept_size + kept_size / 16);
  if (!index_at_start_) end_ = draft().reuse_prefix(*old.object, kept_end, max_size);
  if (end_ < kept_end) copy(*old.object, {end_, kept_end - end_}, buffer);
}

void ShardWriter::copy(const Object& old, ByteRange run, MutableBytes buffer) {
  for (std::uint64_t done = 0; done < run.size; done += buffer.size()) {
    call_.check();
    const MutableBytes part = buffer.first(std::min<std::uint64_t>(buffer.size(), run.size - done));
    old.read(run.offset + done, part, call_);
    draft().write(end_ + done, part);
  }
  end_ += run.size;
}

std::unique_ptr<Draft> ShardWriter::finish() {
  if (!draft_) return nullptr;
  if (!header_.empty()) draft_->write(0, header_);
  if (index_) {
    const Bytes stored = index_->seal();
    draft_->write(index_at_start_ ? 0 : end_, stored);
    if (!index_at_start_) end_ += stored.size();
  }
  draft_->seal();
  return std::move(draft_);
}

}  // namespace headrace
