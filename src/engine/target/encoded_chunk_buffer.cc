#include "engine/target/encoded_chunk_buffer.h"

#include <utility>

#include "format/n5/block.h"
#include "plan/job.h"
#include "runtime/timing.h"

namespace headrace {
namespace {

// Absent chunks take no space in the buffer, so this bounds the memory for their records.
constexpr std::size_t kMaxBufferedChunks = 4096;

}  // namespace

void EncodedChunkBuffer::encode(MutableBytes values, bool split, const Dims* within) {
  if (within != nullptr &&
      crop_block(values, split ? metadata_.type.size : 1, metadata_.grid.chunks, *within)) {
    set_block_extents(*within);
  }
  const Chain& codecs = metadata_.codecs;
  if (codecs.codecs().empty() && values.size() >= kWriteBatch) return add(values);
  add(codecs.encode(values, split, reserve(codecs.max_encoded_for(values)), workspace_));
}

MutableBytes EncodedChunkBuffer::reserve(std::size_t size) {
  if (used_ > kWriteBatch || used_ + size > buffer_.size()) write_buffered();
  if (size > buffer_.size()) {
    const std::size_t usual = metadata_.codecs.max_encoded();
    // Skipping the header aligns an unsharded chunk in memory as in its file, which direct I/O
    // needs.
    buffer_ = workspace_.buffer(Workspace::Use::encoded, std::max(size, usual) + kWriteBatch)
                  .subspan(header_size(metadata_));
  }
  return buffer_.subspan(used_, size);
}

void EncodedChunkBuffer::add(std::size_t size) {
  chunks_.push_back({slot_, size});
  used_ += size;
  ++added_;
  if (chunks_.size() >= kMaxBufferedChunks) write_buffered();
}

void EncodedChunkBuffer::add(Bytes encoded) {
  const ScopedTimer timed(workspace_.call(), Work::write);
  const ChunkSink::Chunk chunk = {slot_, encoded.size()};
  sink_->add({&chunk, 1}, encoded);
  ++added_;
}

void EncodedChunkBuffer::write_buffered() {
  if (chunks_.empty()) return;
  const ScopedTimer timed(workspace_.call(), Work::write);
  sink_->add(chunks_, buffer_.first(used_));
  chunks_.clear();
  used_ = 0;
}

std::int64_t EncodedChunkBuffer::write() {
  write_buffered();
  return std::exchange(added_, 0);
}

}  // namespace headrace
