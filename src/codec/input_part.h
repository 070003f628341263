#pragma once

#include "codec/codec.h"

namespace headrace {

// A range of a stored chunk, for a codec that has others inside it. It borrows `whole`.
class InputPart final : public Input {
 public:
  InputPart(const Input& whole, ByteRange range) : whole_(whole), range_(range) {}
  std::uint64_t size() const override { return range_.size; }
  Bytes view(ByteRange range, Workspace& workspace) const override {
    return whole_.view({range_.offset + range.offset, range.size}, workspace);
  }

 private:
  const Input& whole_;
  ByteRange range_;
};

}  // namespace headrace
