#pragma once

#include "codec/codec.h"

namespace headrace {

// The base of codecs that turn each item of one fixed size into an item of another. A subclass
// implements encode_items() and decode_items().
class ItemCodec : public BufferedCodec {
 public:
  Buffers buffers(std::size_t size) const final;
  CodecTraits traits(std::size_t size) const final;
  std::size_t max_encoded(std::size_t size) const final;
  std::size_t encode(Bytes in, bool split, MutableBytes out, Workspace& workspace) const final;
  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const final;
  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const final;
  void ranges(const Input& input, const WantedRanges& wanted, RangeVisitor visit,
              Workspace& workspace) const final;
  bool check(Bytes in, std::size_t size, Workspace& workspace) const final;

 protected:
  // If `independent`, an item decodes without those before it, so a chunk can be read in part.
  ItemCodec(std::size_t decoded_item_size, std::size_t encoded_item_size, bool independent)
      : decoded_item_size_(decoded_item_size),
        encoded_item_size_(encoded_item_size),
        independent_(independent) {}

 private:
  virtual void encode_items(const std::byte* from, std::byte* to, std::size_t count) const = 0;
  virtual void decode_items(const std::byte* from, std::byte* to, std::size_t count) const = 0;

  bool can_decode_part(const WantedRanges& wanted) const {
    return independent_ && wanted.value_size % decoded_item_size_ == 0;
  }
  std::size_t decoded_size(std::uint64_t stored) const;
  void check_size(std::uint64_t stored, std::size_t size) const;
  ByteRange stored_range(ByteRange decoded) const;

  std::size_t decoded_item_size_;
  std::size_t encoded_item_size_;
  bool independent_;
};

}  // namespace headrace
