// TIFF's own codecs for a segment, which do not use libtiff. For deflate, zstd and LZMA, TIFF uses
// the same codecs as Zarr.
#pragma once

#include "base/fail.h"
#include "codec/codec.h"
#include "codec/tiff/page_layout.h"

namespace headrace::tiff {

// The base of TIFF's codecs, which implement only scan(). That suffices because such a codec is
// alone in its chain, and a copy never keeps it.
class ScanOnlyCodec : public Codec {
 public:
  std::string name() const final { return "tiff." + label(); }
  std::string configuration(Dialect /*dialect*/) const final { return "{}"; }
  std::size_t encode(Bytes /*in*/, bool /*split*/, MutableBytes /*out*/,
                     Workspace& /*workspace*/) const final {
    assertion_failed("TIFF is never written", __FILE__, __LINE__);
  }
  Bytes decode(Bytes /*in*/, std::size_t /*capacity*/, Workspace::Use /*use*/,
               Workspace& /*workspace*/) const final {
    assertion_failed("a TIFF codec is alone in its chain", __FILE__, __LINE__);
  }
};

// TIFF's own two compressions. Both decode in slices, however large a segment is. LZW also reads
// the variant from before TIFF 6.0.
CodecPointer lzw_codec();
CodecPointer packbits_codec();

// Wraps a page's decompressor, and undoes everything else that its rows went through: bit order,
// packing, byte order and predictor. The values are big-endian if `swapped`. It converts a few rows
// at a time, so it never holds a whole segment unless the decompressor does.
CodecPointer row_codec(const PageLayout& page, CodecPointer decompressor, bool swapped);

// Reverses the bytes within each run of `size` bytes.
void swap_bytes(MutableBytes bytes, std::size_t size);

}  // namespace headrace::tiff
