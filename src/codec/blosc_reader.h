#pragma once

#include <span>

#include "codec/blosc_frame.h"
#include "codec/codec.h"

namespace headrace {

// Reads and decodes only the wanted blocks of a blosc frame. Each block becomes one Piece.
//
// Invariants:
// - lz4 and zstd streams are decoded here, so that their byte planes can go to the visitor without
//   being unshuffled. This class never unshuffles: c-blosc decodes a block if it has another
//   compressor or a bit shuffle, or if the visitor cannot take its planes.
// - The table holds only where blocks start. A block is taken to end where the next one in the
//   frame starts, and the sizes of its streams are checked against that range.
// - A plane that is stored uncompressed is not copied, so a piece may point into the input.
class BloscReader {
 public:
  // Reads the header, whose decoded size must be `size`. `input` and `workspace` must outlive this.
  BloscReader(const Input& input, std::size_t size, Workspace& workspace);

  const BloscHeader& header() const { return header_; }
  // As in Codec. The frame must be uncompressed, or its blocks must hold whole values.
  void scan(const WantedRanges& wanted, PieceVisitor visit);
  void ranges(const WantedRanges& wanted, RangeVisitor visit);

 private:
  // Visits the index and the stored range of each block that has wanted bytes.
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
// The memory that c-blosc allocates for that.
std::size_t blosc_library_memory(std::size_t block_size);

}  // namespace headrace
