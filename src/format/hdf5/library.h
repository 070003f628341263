// C++ wrappers for libhdf5. They may be used only inside ObjectRef::with_library(), which holds the
// mutex.
#pragma once

#include <hdf5.h>

#include <exception>
#include <string>
#include <utility>

#include "base/box.h"
#include "base/function_ref.h"
#include "headrace/view.h"

namespace headrace::hdf5 {

// Returns the innermost message of libhdf5's last error.
std::string last_failure();
// Throws libhdf5's last error, as ErrorKind::damaged or, for a file that is still being written,
// ErrorKind::unfinished.
[[noreturn]] void fail_in_library();

// Returns the result of a libhdf5 call, or throws if it is negative.
template <typename T>
T checked(T result) {
  if (result < 0) fail_in_library();
  return result;
}

// Owns an identifier of any kind.
class Handle {
 public:
  Handle() = default;
  // Takes the result of a libhdf5 call, and throws if that failed.
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }
  bool empty() const { return id_ < 0; }
  hid_t release() { return std::exchange(id_, -1); }

 private:
  hid_t id_ = -1;
};

// Catches the exception of a callback from libhdf5, which must not unwind through C code, so that
// it can be rethrown afterwards.
class CallbackGuard {
 public:
  // Runs `body`, and returns 0, or -1 if it threw. After one failure, it runs nothing more.
  herr_t run(FunctionRef<void()> body) noexcept;
  bool failed() const { return error_ != nullptr; }
  std::exception_ptr error() const { return error_; }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::exception_ptr error_;
};

// Copies and frees a string that libhdf5 allocated. Null gives the empty string.
std::string take_string(char* text);
// Gets a string from a libhdf5 call that fills a buffer and returns the length that it needs.
std::string get_string(FunctionRef<ssize_t(char* buffer, std::size_t size)> get);

// How a file encodes addresses and lengths.
struct Addressing {
  // The size of a heap ID, which stands for a variable-length value. It holds the value's length,
  // its collection's address, and its number within that collection.
  std::size_t heap_id_size() const { return 4 + address_size + 4; }

  std::uint64_t base = 0;  // Addresses count from here, which is the end of the user block.
  std::size_t address_size = 8;
  std::size_t length_size = 8;
};
// `any` is the file or any object in it.
Addressing addressing_of(hid_t any);

// The extents of a dataspace.
struct Extents {
  Shape shape;  // {0} for a dataspace that holds nothing.
  std::vector<bool> unlimited;
};
Extents extents_of(hid_t space);

// Reads the values in `box` to `to`, packed densely, as values of the type `in_memory`. Axes of the
// box beyond those of the dataset are ignored.
herr_t read_box(hid_t dataset, const Box& box, hid_t in_memory, void* to);

// The address of an object's header, which identifies the object within its file.
haddr_t address_of(hid_t object);
Handle open_at(hid_t any, haddr_t address);
inline bool is_group(hid_t object) { return H5Iget_type(object) == H5I_GROUP; }
inline bool is_dataset(hid_t object) { return H5Iget_type(object) == H5I_DATASET; }

// Registers the type conversion that check_lengths() needs. Call it once each time that libhdf5
// starts.
void register_heap_id_conversion();

// Throws if an attribute's variable-length values, whose items have `item_size` bytes, claim more
// than the file's size or our limit on metadata. Call it before reading such an attribute: libhdf5
// allocates and clears as much memory as a value claims before it looks for the value.
void check_lengths(hid_t attribute, std::size_t item_size);

}  // namespace headrace::hdf5
