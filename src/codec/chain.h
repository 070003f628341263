#pragma once

#include <string>
#include <vector>

#include "codec/codec.h"

namespace headrace {

// The codecs that a chunk of a known size goes through, in encoding order. The first codec sees the
// array's values, and the others are its outer codecs. Methods without a comment are as in Codec.
//
// Only a chain of at most one codec can decode part of a chunk. A longer one decodes its outer
// codecs in full, and then lets the first one scan the result.
class Chain {
 public:
  Chain() = default;
  Chain(std::vector<CodecPointer> codecs, std::size_t size);

  const std::vector<CodecPointer>& codecs() const { return codecs_; }
  // The decoded size of a chunk.
  std::size_t size() const { return sizes_.front(); }
  std::size_t max_encoded() const { return sizes_.back(); }
  const CodecTraits& traits() const { return traits_; }
  std::string label() const;
  // The label without a final crc32c after a compressor, which is the usual way to store a chunk.
  std::string label_without_checksum() const;
  bool has_checksum() const;
  // Whether both have the same codecs with the same settings.
  bool same_as(const Chain& other) const { return settings() == other.settings(); }
  // The name and the settings of each codec.
  std::string settings() const;

  bool takes_planes(std::size_t value_size) const { return first_->takes_planes(value_size); }
  std::size_t max_encoded_for(Bytes in) const;
  // `in` may be shorter than size().
  std::size_t encode(Bytes in, bool split, MutableBytes out, Workspace& workspace) const;
  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const;
  void ranges(const Input& input, const WantedRanges& wanted, RangeVisitor visit,
              Workspace& workspace) const;
  std::size_t grain(const Input& input, Workspace& workspace) const;
  bool check(Bytes in, Workspace& workspace) const;

 private:
  // Decodes all codecs but the first.
  Bytes decode_outer_codecs(Bytes in, Workspace& workspace) const;

  std::vector<CodecPointer> codecs_;
  CodecPointer first_;  // The raw codec if the chain is empty.
  // The largest size of each codec's input when encoding, followed by that of the last one's
  // output.
  std::vector<std::size_t> sizes_;
  // The last codec appends a checksum to a compressor's output in place, so encoding needs no
  // buffer between those two.
  bool appends_checksum_ = false;
  CodecTraits traits_;
};

}  // namespace headrace
