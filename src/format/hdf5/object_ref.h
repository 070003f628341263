#pragma once

#include "format/hdf5/driver.h"

namespace headrace::hdf5 {

// Refers to an HDF5 file or to a dataset in it. with_library() is the only way into libhdf5. It is
// cheap to copy, thread-safe, and usable in a forked child.
//
// Invariants:
// - libhdf5 is not assumed to be thread-safe, so one process-wide mutex guards every call into it.
//   An identifier, and so a Handle, must not outlive the work that was given to with_library().
// - An ObjectRef owns no identifier. The process keeps a small LRU list of open files, and reopens
//   any other when it is used. After a failure the file is closed, since libhdf5's state for it may
//   be inconsistent.
// - A fork waits for the mutex, so the child never finds libhdf5 in the middle of a call.
// - The mutex's holder never runs the caller's interrupt or log callbacks. In Python those wait for
//   the GIL, which a forking thread holds while it waits for the mutex. If the calling thread has
//   such callbacks, the work either moves to the job pool or runs under a Call without them.
// - The mutex is not recursive, so the work must not call with_library() again.
class ObjectRef {
 public:
  // An upper bound on what libhdf5's caches and our buffers for its metadata take for one file.
  static constexpr std::size_t kMemory = 5 * kMiB;

  // `object` is the dataset, or the file if this refers to no dataset.
  using Work = FunctionRef<void(hid_t object, DriverSession& session)>;
  // Long work, and any work on a remote file, stays interruptible. Other work may run without
  // interrupts, which saves the handover to another thread.
  enum class WorkKind {
    long_running,  // Errors are prefixed with name().
    brief,         // Errors are prefixed with name().
    decoding       // As `brief`, but the engine adds the chunk's name to errors.
  };

  ObjectRef(PinnedFile file, std::string name);
  // Refers to the dataset whose object header lies at this address in the same file.
  ObjectRef with_dataset(haddr_t address) const;

  const PinnedFile& file() const { return file_; }
  const std::string& name() const { return name_; }
  // Runs `work` with the mutex held, possibly on another thread, and waits for it.
  void with_library(WorkKind kind, Call& call, Work work) const;

 private:
  void run(WorkKind kind, Call& call, Work work) const;

  PinnedFile file_;
  std::string name_;
  std::uint64_t serial_;  // The key in the list of open files. Copies share it.
  haddr_t dataset_ = HADDR_UNDEF;
};

}  // namespace headrace::hdf5
