// The virtual file driver through which libhdf5 reads a PinnedFile.
#pragma once

#include <optional>

#include "format/hdf5/library.h"
#include "store/pinned_file.h"

namespace headrace::hdf5 {

// Serves libhdf5's reads from one file, on behalf of one call, for as long as it exists.
//
// Invariants:
// - At most one session exists at a time, and only while the mutex in object_ref.cc is held. The
//   driver finds it through a global pointer, and fails any read outside a session.
// - A file that libhdf5 has open holds no descriptor, connection or Call. The session supplies
//   those, so the file can stay open between calls and across a fork.
// - The driver opens a file only during open_file(). So libhdf5 cannot use it to follow a link into
//   another file. It never writes.
// - No exception crosses libhdf5. The first failed read is recorded and fails all later reads, and
//   rethrow() reports it.
class DriverSession {
 public:
  DriverSession(const PinnedFile& file, Call& call);
  DriverSession(const DriverSession&) = delete;
  DriverSession& operator=(const DriverSession&) = delete;
  ~DriverSession();

  Call& call() const { return call_; }
  // `on_shutdown` runs if other code in the process closes libhdf5, which invalidates all
  // identifiers.
  Handle open_file(void (*on_shutdown)());
  // Throws the error of a failed read, if there was one. libhdf5 may have ignored that failure.
  void rethrow() const { reads_.rethrow(); }
  bool failed() const { return reads_.failed(); }

  // Supplies bytes of the file that have already been fetched, so that they are not read again.
  // They must outlive the session.
  void preload(std::uint64_t offset, Bytes bytes) {
    preloaded_at_ = offset;
    preloaded_ = bytes;
  }
  // Runs `read`, and returns the range of raw data that it makes libhdf5 ask for. That range is not
  // read, and libhdf5's buffer is left untouched. Metadata is read as usual.
  std::optional<ByteRange> intercept(FunctionRef<void()> read);

 private:
  friend struct Driver;
  void read(H5FD_mem_t type, ByteRange range, std::size_t length_size, void* to);
  void check_collection(std::uint64_t start, std::size_t length_size);

  const PinnedFile& file_;
  Call& call_;
  std::optional<PagedReader> reader_;
  CallbackGuard reads_;
  bool opening_ = false;
  bool intercepting_ = false;
  std::optional<ByteRange> intercepted_;
  std::uint64_t preloaded_at_ = 0;
  Bytes preloaded_;
};

}  // namespace headrace::hdf5
