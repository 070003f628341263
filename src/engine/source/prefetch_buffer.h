#pragma once

#include <exception>
#include <optional>
#include <vector>

#include "engine/source/chunk_decoder.h"
#include "format/locator.h"
#include "runtime/buffer.h"

namespace headrace {

// An open object, and the ranges of it that have been read into one buffer. Any other range is read
// on demand, so a prefetch never has to be complete. Not thread-safe.
class PrefetchBuffer {
 public:
  // Sets the memory for the bytes, either borrowed or owned.
  void use(MutableBytes space) { space_ = space; }
  void use(Buffer buffer) {
    buffer_ = std::move(buffer);
    space_ = buffer_.bytes();
  }
  MutableBytes unused() const { return space_.subspan(used_); }

  // Records that the caller has read this range into the start of unused().
  void note(ByteRange range);
  // Reads as much of the range as fits, unless it is buffered already.
  void load(ByteRange range, Call& call);
  // The same for many ranges. Nearby ones are coalesced into one request.
  void load(std::vector<ByteRange> ranges, Call& call);
  // The bytes of this range, if one buffered range contains all of it.
  std::optional<Bytes> find(ByteRange range) const;
  // Discards all buffered ranges.
  void forget();

  // The bytes of a range that ends at or before `limit`, read now if need be. With `read_ahead`, a
  // miss replaces the buffer's contents by as much as fits from the range's start up to `limit`.
  Bytes view(ByteRange range, std::uint64_t limit, Workspace& workspace);

  ObjectPointer object;
  std::exception_ptr error;  // Why the prefetch failed, to be thrown when the step runs.
  bool read_ahead = false;

 private:
  struct BufferedRange {
    std::uint64_t offset;
    Bytes bytes;
  };

  Buffer buffer_;
  MutableBytes space_;
  std::size_t used_ = 0;
  std::vector<BufferedRange> ranges_;
};

// The encoded bytes of one chunk, as a codec's input: a range of a PrefetchBuffer's object.
class ChunkInput final : public Input {
 public:
  ChunkInput(PrefetchBuffer& fetched, ByteRange range) : fetched_(fetched), range_(range) {}

  std::uint64_t size() const override { return range_.size; }
  Bytes view(ByteRange range, Workspace& workspace) const override {
    return fetched_.view({range_.offset + range.offset, range.size}, range_.end(), workspace);
  }
  // `usual` are the array's codecs, which apply unless the chunk has its own.
  ChunkEncoding encoding(const Chain& usual) const {
    const StoredObject& object = *fetched_.object;
    return {object.codecs ? *object.codecs : usual, object.extents ? &*object.extents : nullptr};
  }
  // Copies the whole chunk to `out`, which must have its size.
  void read(MutableBytes out, Call& call) const;

 private:
  PrefetchBuffer& fetched_;
  ByteRange range_;
};

}  // namespace headrace
