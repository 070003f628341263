#pragma once

#include <vector>

#include "store/container.h"

namespace headrace::tiff {

// Presents several ranges of a file as one object. Neighbouring ranges are coalesced, so that one
// request reads them.
class RangeCoalescer {
 public:
  // Ranges with up to `gap` bytes between them are joined with those bytes.
  explicit RangeCoalescer(std::uint64_t gap) : gap_(gap) {}

  // Returns where the range lies in the object.
  ByteRange add(ByteRange range);
  bool empty() const { return runs_.empty(); }
  // As Container::slice().
  std::unique_ptr<Object> open(const Container& file, const OpenOptions& options, Call& call) &&;

  struct Run {
    std::uint64_t start;  // In the object.
    ByteRange range;
  };

 private:
  std::uint64_t gap_;
  std::vector<Run> runs_;
};

}  // namespace headrace::tiff
