#pragma once

#include <string>
#include <vector>

#include "codec/codec.h"

namespace headrace {

// The codecs that a chunk of a known size goes through, in encoding order. The methods are those
// of Codec; only a chain of one codec, or none, can decode part of a chunk.
class Chain {
 public:
  Chain() = default;
  Chain(std::vector<CodecPointer> codecs, std::size_t size);

  const std::vector<CodecPointer>& codecs() const { return codecs_; }
  std::size_t size() const { return sizes_.front(); }
  std::size_t max_encoded() const { return sizes_.back(); }
  const CodecTraits& traits() const { return traits_; }
  std::string label() const;
  // The same, less a crc32c that follows a compressor, which is the usual way to store a chunk.
  std::string label_without_checksum() const;
  bool has_checksum() const;
  // Whether a chunk that one chain encoded is as the other would describe it.
  bool same_as(const Chain& other) const;

  bool takes_planes(std::size_t value_size) const { return first_->takes_planes(value_size); }
  std::size_t room_for(Bytes in) const;
  // `in` may be shorter than size().
  std::size_t encode(Bytes in, bool split, MutableBytes out, Workspace& workspace) const;
  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const;
  void ranges(const Input& input, const WantedRanges& wanted, RangeVisitor visit,
              Workspace& workspace) const;
  std::size_t grain(const Input& input, Workspace& workspace) const;
  bool check(Bytes in, Workspace& workspace) const;

 private:
  // Undoes all codecs but the first.
  Bytes unwrap(Bytes in, Workspace& workspace) const;

  std::vector<CodecPointer> codecs_;
  CodecPointer first_;
  std::vector<std::size_t> sizes_;  // The most that goes into each codec, and out of the last.
  // The last codec appends a checksum to a compressor's output in place, so encoding needs no
  // buffer between those two.
  bool appends_checksum_ = false;
  CodecTraits traits_;
};

}  // namespace headrace
