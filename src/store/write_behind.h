#pragma once

#include "base/os/os.h"

namespace headrace {

// Call it after each write to a file that grows and will be synced. It starts the write-back in
// steps, and waits for the bytes that are more than a lag behind. That bounds the dirty pages and
// leaves little for the final sync, while the lag keeps the disk busy. With `evicts`, the bytes
// that it has waited for leave the page cache.
inline void write_behind(const os::File& file, ByteRange written, bool evicts) {
  constexpr std::uint64_t kStep = 8 * kMiB;
  constexpr std::uint64_t kLag = 4 * kStep;
  const std::uint64_t from = written.offset / kStep * kStep;
  const std::uint64_t to = written.end() / kStep * kStep;
  if (to == from) return;
  file.start_write_back({from, to - from});
  if (to <= kLag) return;
  const ByteRange behind = {0, to - kLag};
  file.await_write_back(behind);
  if (evicts) file.drop_cached(behind);
}

}  // namespace headrace
