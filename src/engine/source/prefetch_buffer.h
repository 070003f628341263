#pragma once

#include <exception>
#include <optional>
#include <vector>

#include "engine/source/chunk_decoder.h"
#include "format/locator.h"
#include "runtime/buffer.h"

namespace headrace {

// One object, and those of its bytes that are already at hand. What is not is read when it is
// needed, so fetching ahead never has to be complete.
class PrefetchBuffer {
 public:
  // Where the bytes are to be kept.
  void use(MutableBytes space) { space_ = space; }
  void use(Buffer buffer) {
    buffer_ = std::move(buffer);
    space_ = buffer_.bytes();
  }
  MutableBytes unused() const { return space_.subspan(used_); }

  // The start of unused() has been filled with this range.
  void note(ByteRange range);
  // Reads as much of the range as there is room for, unless it is at hand.
  void load(ByteRange range, Call& call);
  // The same for many ranges, in few requests.
  void load(std::vector<ByteRange> ranges, Call& call);
  std::optional<Bytes> find(ByteRange range) const;
  void forget();

  // A range that ends at or before `limit`. With `read_ahead`, a miss gives up all that is at hand
  // for as much as there is room for from there on.
  Bytes view(ByteRange range, std::uint64_t limit, Workspace& workspace);

  ObjectPointer object;
  std::exception_ptr error;  // Why fetching ahead failed.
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

// The chunk that lies in a range of a fetched object.
class ChunkInput final : public Input {
 public:
  ChunkInput(PrefetchBuffer& fetched, ByteRange range) : fetched_(fetched), range_(range) {}

  std::uint64_t size() const override { return range_.size; }
  Bytes view(ByteRange range, Workspace& workspace) const override {
    return fetched_.view({range_.offset + range.offset, range.size}, range_.end(), workspace);
  }
  // `usual` are the array's codecs.
  ChunkEncoding form(const Chain& usual) const {
    const StoredObject& object = *fetched_.object;
    return {object.codecs ? *object.codecs : usual, object.extents ? &*object.extents : nullptr};
  }
  // Copies all of it to `out`, which has its size.
  void read(MutableBytes out, Call& call) const;

 private:
  PrefetchBuffer& fetched_;
  ByteRange range_;
};

}  // namespace headrace
