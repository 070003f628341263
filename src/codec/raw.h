#pragma once

#include "codec/codec.h"

namespace headrace {

// The codec that changes nothing, which stands in for an empty chain. Any range of its chunks can
// be read by itself.
CodecPointer raw_codec();

// The largest run that for_each_raw_run() yields. It bounds the buffer that a read needs.
inline constexpr std::size_t kMaxRawRun = 256 * kKiB;
// The same, allowing for a single value that is larger.
constexpr std::size_t max_raw_run(std::size_t value_size) {
  return value_size > kMaxRawRun ? value_size : kMaxRawRun;
}
// Visits ranges of a chunk that together cover the wanted bytes. Nearby ranges are coalesced, since
// a small gap is cheaper to read than to skip.
void for_each_raw_run(const WantedRanges& wanted, RangeVisitor visit);

}  // namespace headrace
