// The virtual file driver through which libhdf5 reads a PinnedFile.
#pragma once

#include <optional>

#include "format/hdf5/library.h"
#include "store/pinned_file.h"

namespace headrace::hdf5 {

// Serves the library's reads for as long as it exists. The files that the library has open hold
// nothing themselves, so they can stay open between calls and across a fork. One at a time.
class Access {
 public:
  Access(const PinnedFile& file, Call& call);
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access();

  Call& call() const { return call_; }
  // `on_shutdown` runs if someone closes the library, which voids all identifiers.
  Handle open_file(void (*on_shutdown)());
  // Throws what made a read fail, which the library may have overlooked.
  void rethrow() const { reads_.rethrow(); }
  bool failed() const { return reads_.failed(); }

  // Spares the reading of these bytes.
  void offer(std::uint64_t offset, Bytes bytes) {
    offered_at_ = offset;
    offered_ = bytes;
  }
  // The range of values that `read` makes the library ask for. Nothing is read into its buffer.
  std::optional<ByteRange> intercept(FunctionRef<void()> read);

 private:
  friend struct Driver;
  void read(H5FD_mem_t type, ByteRange range, std::size_t length_size, void* to);
  void check_collection(std::uint64_t start, std::size_t length_size);

  const PinnedFile& file_;
  Call& call_;
  std::optional<PagedReader> reader_;
  Callback reads_;
  bool opening_ = false;
  bool intercepting_ = false;
  std::optional<ByteRange> intercepted_;
  std::uint64_t offered_at_ = 0;
  Bytes offered_;
};

}  // namespace headrace::hdf5
