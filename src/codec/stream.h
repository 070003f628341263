#pragma once

#include <optional>

#include "codec/buffered_codec.h"
#include "codec/decompressor.h"

namespace headrace {

// Consumes from the front of `in` and fills the front of `out`, shortening both. Returns whether
// the bytes so far make a complete stream.
using StreamStep = FunctionRef<bool(Bytes& in, MutableBytes& out)>;

// Codec::scan() for a compressed stream, holding only one slice of each side at a time. It always
// reads to the end, where the checksum is.
void scan_stream(const Input& input, const WantedRanges& wanted, std::size_t slice, StreamStep step,
                 PieceVisitor visit, Workspace& workspace);

[[noreturn]] void fail_ends_early();

// A compressor whose library decodes step by step, so that a large chunk is never held whole. A
// chunk may be several streams in a row, and may end in padding.
class StreamCodec : public BufferedCodec {
 public:
  Buffers buffers(std::size_t size) const final;
  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override;
  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const final;

 protected:
  // Empty if `out` is too small.
  std::optional<std::size_t> decode_in_steps(Bytes in, MutableBytes out,
                                             Workspace& workspace) const;

 private:
  virtual const Decompressor& decompressor() const = 0;
};

}  // namespace headrace
