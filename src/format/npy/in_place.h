#pragma once

#include <mutex>
#include <vector>

#include "base/box.h"
#include "format/npy/npy.h"

namespace headrace {

// Changes some of the values in a local .npy file, and no others, whoever else does the same.
// Thread-safe.
class InPlaceWriter {
 public:
  static constexpr std::size_t kMemory = 320 * kKiB;

  // A job's first value is the array's value number `first`, and `strides` lead from there to the
  // others, also counting values.
  InPlaceWriter(const Metadata& metadata, std::int64_t first, const Dims& strides, Call& call);

  // `values` fill `box` densely, with their axes in the order that they have in the file.
  void write(const Box& box, Bytes values, Call& call);
  void sync() {
    const std::scoped_lock lock(mutex_);
    target_.file.sync();
  }
  void close() { target_.file.close(); }

 private:
  // These need mutex_ and the file's lock.
  void write_runs(const Box& box, Bytes values, Call& call);
  // Writes the first values to the runs that have been gathered, and returns the rest.
  Bytes flush(Bytes values, std::size_t run);

  const Metadata metadata_;
  const std::size_t value_size_;
  const std::int64_t first_;
  const Dims strides_;
  NpyValues target_;
  const std::string path_;
  const bool networked_;
  std::mutex mutex_;  // Guards all below, and changes to target_.
  std::vector<std::uint64_t> runs_;
  std::vector<std::byte> span_;
};

}  // namespace headrace
