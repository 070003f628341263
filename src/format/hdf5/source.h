#pragma once

#include "format/hdf5/driver.h"

namespace headrace::hdf5 {

// An HDF5 file, or a dataset in it, and the only way into the library. It owns nothing of the
// library's: the process keeps a few files open, and opens the others again when they are used.
// Cheap to copy, thread-safe, and usable in a forked child.
class Source {
 public:
  // The most that the library's caches and the reading of its metadata take for one file.
  static constexpr std::size_t kMemory = 5 * kMiB;

  // `object` is the dataset, or the file if there is none.
  using Work = FunctionRef<void(hid_t object, Access& access)>;
  enum class Task {
    lengthy,  // Can be interrupted. Errors get our name.
    brief,    // Costs less to start. Errors get our name.
    decoding  // The same, but errors are left for the engine to name.
  };

  Source(PinnedFile file, std::string name);
  Source with_dataset(haddr_t address) const;

  const PinnedFile& file() const { return file_; }
  const std::string& name() const { return name_; }
  // Runs `work` under the process's one lock, perhaps on another thread.
  void use(Task task, Call& call, Work work) const;

 private:
  void run(Task task, Call& call, Work work) const;

  PinnedFile file_;
  std::string name_;
  std::uint64_t serial_;
  haddr_t dataset_ = HADDR_UNDEF;
};

}  // namespace headrace::hdf5
