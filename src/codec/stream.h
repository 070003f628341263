// Decoding compressed streams incrementally, so that a large chunk is never held whole.
#pragma once

#include <optional>

#include "codec/codec.h"
#include "codec/decompressor.h"

namespace headrace {

// Decodes into `out`, and returns the decoded size, or nullopt if `out` is too small.
using DecodeAttempt = FunctionRef<std::optional<std::size_t>(MutableBytes out)>;

// Codec::decode() for a format that need not state its decoded size. The buffer normally has
// `capacity` bytes. For strings that is only a very large limit, so the buffer starts at `likely`,
// or at a guess if that is zero, and doubles until the chunk fits.
Bytes decode_into_growing_buffer(Bytes in, std::size_t capacity, std::size_t likely,
                                 Workspace::Use use, Workspace& workspace, DecodeAttempt attempt);

// Consumes from the front of `in` and fills the front of `out`, shortening both. Returns whether
// the bytes so far make a complete stream.
using StreamStep = FunctionRef<bool(Bytes& in, MutableBytes& out)>;

// Codec::scan() for a compressed stream. It holds only one slice of the input and one of the output
// at a time. It always reads to the end of the stream, where the checksum is.
void scan_stream(const Input& input, const WantedRanges& wanted, std::size_t slice, StreamStep step,
                 PieceVisitor visit, Workspace& workspace);

[[noreturn]] void fail_ends_early();

// The base of compressors whose library has a Decompressor. A chunk may be several streams in a
// row, and may end in padding.
class StreamCodec : public BufferedCodec {
 public:
  Buffers buffers(std::size_t size) const final;
  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override;
  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const final;

 protected:
  // Decodes all of `in` with decompressor(). Returns the decoded size, or nullopt if `out` is too
  // small.
  std::optional<std::size_t> decode_in_steps(Bytes in, MutableBytes out,
                                             Workspace& workspace) const;

 private:
  virtual const Decompressor& decompressor() const = 0;
};

}  // namespace headrace
