#pragma once

#include <span>

#include "codec/blosc_frame.h"
#include "codec/codec.h"

namespace headrace {

// Reads and decodes single blocks of a blosc frame. lz4 and zstd streams are decoded here, so that
// their byte planes need not be unshuffled; c-blosc decodes every other kind.
class BloscReader {
 public:
  // Reads the header, which must promise `size` bytes.
  BloscReader(const Input& input, std::size_t size, Workspace& workspace);

  const BloscHeader& header() const { return header_; }
  // As in Codec. The frame must be plain, or its blocks must hold whole values.
  void scan(const WantedRanges& wanted, PieceVisitor visit);
  void ranges(const WantedRanges& wanted, RangeVisitor visit);

 private:
  void for_each_block(const WantedRanges& wanted, FunctionRef<void(std::size_t, ByteRange)> visit);
  void decode_streams(Bytes stored, Piece& piece);
  void decode_with_library(Bytes stored, Piece& piece);

  const Input& input_;
  Workspace& workspace_;
  BloscHeader header_;
};

// Decodes a whole frame with c-blosc. `out` has the size that `header` gives.
void decode_blosc_frame(Bytes frame, const BloscHeader& header, MutableBytes out,
                        Workspace& workspace);
// What c-blosc allocates for that.
std::size_t blosc_library_memory(std::size_t block_size);

}  // namespace headrace
