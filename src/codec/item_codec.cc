#include "codec/item_codec.h"

#include <algorithm>

#include "base/fail.h"
#include "base/strings.h"
#include "codec/raw.h"

namespace headrace {

ItemCodec::Buffers ItemCodec::buffers(std::size_t size) const {
  const std::size_t run = independent_ ? std::min(size, max_raw_run(decoded_item_size_)) : size;
  return BufferedCodec::buffers(run);
}

CodecTraits ItemCodec::traits(std::size_t size) const {
  return {.can_decode_part = independent_,
          .grain = independent_ ? std::min(size, round_up(4 * kKiB, decoded_item_size_)) : size,
          .scan_memory = buffers(size).total(),
          .decode_cost = 0.5,
          .encode_cost = 0.8};
}

std::size_t ItemCodec::max_encoded(std::size_t size) const {
  return ceil_div(size, decoded_item_size_) * encoded_item_size_;
}

std::size_t ItemCodec::encode(Bytes in, bool /*split*/, MutableBytes out,
                              Workspace& /*workspace*/) const {
  if (in.size() % decoded_item_size_ != 0) {
    fail(ErrorKind::unsupported, "{} takes items of {} bytes, and is given {}", name(),
         decoded_item_size_, counted(in.size(), "byte"));
  }
  encode_items(in.data(), out.data(), in.size() / decoded_item_size_);
  return max_encoded(in.size());
}

Bytes ItemCodec::decode(Bytes in, std::size_t capacity, Workspace::Use use,
                        Workspace& workspace) const {
  const std::size_t size = decoded_size(in.size());
  if (size > capacity) fail_too_large(capacity);
  const MutableBytes out = workspace.buffer(use, size);
  decode_items(in.data(), out.data(), size / decoded_item_size_);
  return out;
}

void ItemCodec::scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
                     Workspace& workspace) const {
  check_size(input.size(), wanted.size);
  if (!can_decode_part(wanted)) return Codec::scan(input, wanted, visit, workspace);
  for_each_raw_run(wanted, [&](ByteRange run) {
    const Bytes stored = input.view(stored_range(run), workspace);
    const Bytes decoded = decode(stored, run.size, Workspace::Use::piece, workspace);
    visit({.offset = run.offset, .size = run.size, .planes = {decoded.data()}});
  });
}

void ItemCodec::ranges(const Input& input, const WantedRanges& wanted, RangeVisitor visit,
                       Workspace& /*workspace*/) const {
  check_size(input.size(), wanted.size);
  if (!can_decode_part(wanted)) return visit({0, input.size()});
  for_each_raw_run(wanted, [&](ByteRange run) { visit(stored_range(run)); });
}

bool ItemCodec::check(Bytes in, std::size_t size, Workspace& /*workspace*/) const {
  check_size(in.size(), size);
  return true;
}

std::size_t ItemCodec::decoded_size(std::uint64_t stored) const {
  if (stored % encoded_item_size_ != 0) {
    fail(ErrorKind::damaged, "holds {}, which is no whole number of {}-byte items",
         counted(stored, "byte"), encoded_item_size_);
  }
  return stored / encoded_item_size_ * decoded_item_size_;
}

void ItemCodec::check_size(std::uint64_t stored, std::size_t size) const {
  if (decoded_size(stored) != size) fail_decoded_size(decoded_size(stored), size);
}

ByteRange ItemCodec::stored_range(ByteRange decoded) const {
  return {max_encoded(decoded.offset), max_encoded(decoded.size)};
}

}  // namespace headrace
