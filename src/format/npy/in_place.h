#pragma once

#include <mutex>
#include <vector>

#include "base/box.h"
#include "format/npy/npy.h"

namespace headrace {

// Overwrites a selection of the values in a local .npy file. It takes a lock on the file for each
// write, so it preserves what other processes write to other values. Thread-safe.
class InPlaceWriter {
 public:
  // The most that the buffers take: kMaxSpanSize bytes and kMaxRuns offsets.
  static constexpr std::size_t kMemory = 320 * kKiB;

  // `first` is the position in the file of the selection's first value, and `strides` lead from
  // there to the others. Both count values.
  InPlaceWriter(const Metadata& metadata, std::int64_t first, const Dims& strides, Call& call);

  // `values` fill `box` densely, with their axes in the order that they have in the file.
  void write(const Box& box, Bytes values, Call& call);
  void sync() {
    const std::scoped_lock lock(mutex_);
    target_.file.sync();
  }
  void close() { target_.file.close(); }
  // Evicts the file from the page cache, from the first byte written to the last. It also works
  // after close().
  void drop_cached();

 private:
  // These need mutex_ and the file's lock.
  void write_runs(const Box& box, Bytes values, Call& call);
  // Writes the leading `values` to the collected runs, each of `run` bytes, and returns the rest.
  Bytes flush(Bytes values, std::size_t run);

  const Metadata metadata_;
  const std::size_t value_size_;
  const std::int64_t first_;
  const Dims strides_;
  NpyValues target_;
  const std::string path_;
  const bool networked_;
  std::mutex mutex_;                 // Guards all below, and changes to target_.
  std::vector<std::uint64_t> runs_;  // The file offsets of the runs that have yet to be written.
  std::vector<std::byte> span_;      // The file's bytes from the first run to the end of the last.
  std::uint64_t written_start_ = UINT64_MAX;
  std::uint64_t written_end_ = 0;
};

}  // namespace headrace
