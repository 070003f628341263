#pragma once

#include "codec/codec.h"

namespace headrace {

// The codec that changes nothing, so that any range of a chunk can be read by itself.
CodecPointer raw_codec();

// The largest run that for_each_raw_run() yields.
inline constexpr std::size_t kLongestRawRun = 256 * kKiB;
// The same where one value may be larger.
constexpr std::size_t longest_raw_run(std::size_t value_size) {
  return value_size > kLongestRawRun ? value_size : kLongestRawRun;
}
// The runs to read so as to cover what is wanted. Small gaps are cheaper read than skipped.
void for_each_raw_run(const WantedRanges& wanted, RangeVisitor visit);

}  // namespace headrace
