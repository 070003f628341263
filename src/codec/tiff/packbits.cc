// TIFF's PackBits, a run-length encoding. Each run starts with a header byte: below 128 for literal
// bytes, and above for one repeated byte.
#include <algorithm>

#include "codec/stream.h"
#include "codec/tiff/codecs.h"

namespace headrace::tiff {
namespace {

class PackBitsStream {
 public:
  explicit PackBitsStream(std::size_t size) : size_(size), left_(size) {}

  bool step(Bytes& in, MutableBytes& out) {
    while (count_ == 0 ? start_run(in) : continue_run(in, out)) {
    }
    return count_ == 0;
  }

 private:
  bool start_run(Bytes& in) {
    if (in.empty()) return false;
    const auto header = static_cast<std::size_t>(in[0]);
    in = in.subspan(1);
    // The header 128 is a no-op, and zeros after the end are padding.
    if (header == 128 || (header == 0 && left_ == 0)) return true;
    repeats_ = header > 128;
    repeated_.reset();
    count_ = repeats_ ? 257 - header : header + 1;
    if (count_ > left_) fail_too_large(size_);
    left_ -= count_;
    return true;
  }

  bool continue_run(Bytes& in, MutableBytes& out) {
    if (repeats_ && !repeated_ && !in.empty()) {
      repeated_ = in[0];
      in = in.subspan(1);
    }
    const std::size_t size = std::min({count_, out.size(), repeated_ ? count_ : in.size()});
    if (repeated_) {
      std::fill_n(out.begin(), size, *repeated_);
    } else {
      std::copy_n(in.begin(), size, out.begin());
      in = in.subspan(size);
    }
    out = out.subspan(size);
    count_ -= size;
    return size > 0;
  }

  std::size_t size_;
  std::size_t left_;
  std::size_t count_ = 0;  // What remains of the current run.
  bool repeats_ = false;
  std::optional<std::byte> repeated_;
};

class PackBits final : public ScanOnlyCodec {
 public:
  std::string label() const override { return "packbits"; }
  std::size_t max_encoded(std::size_t size) const override { return size + size / 8 + 16; }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size, .scan_memory = 2 * kSlice, .decode_cost = 0.7};
  }

  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const override {
    PackBitsStream stream(wanted.size);
    const auto step = [&](Bytes& in, MutableBytes& out) { return stream.step(in, out); };
    scan_stream(input, wanted, kSlice, step, visit, workspace);
  }
};

}  // namespace

CodecPointer packbits_codec() { return std::make_shared<PackBits>(); }

}  // namespace headrace::tiff
