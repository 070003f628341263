// libhdf5 in C++ terms. All of it may only be used within Source::use(), which holds the lock.
#pragma once

#include <hdf5.h>

#include <exception>
#include <string>
#include <utility>

#include "base/function_ref.h"
#include "headrace/view.h"

namespace headrace::hdf5 {

// The root cause of the library's last failure, in its own words.
std::string last_failure();
// Throws that as ErrorKind::damaged.
[[noreturn]] void fail_in_library();

// Passes on the result of a call that is negative if it failed.
template <typename T>
T checked(T result) {
  if (result < 0) fail_in_library();
  return result;
}

// Owns an identifier of any kind.
class Handle {
 public:
  Handle() = default;
  // Takes the result of a call, which may have failed.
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

// Keeps an exception from crossing the library, which calls us back.
class Callback {
 public:
  // Returns the status that the library expects.
  herr_t run(FunctionRef<void()> body) noexcept;
  bool failed() const { return error_ != nullptr; }
  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::exception_ptr error_;
};

// Takes over a string that the library allocated. Null is empty.
std::string take_string(char* text);
// From a call that fills a buffer and returns the length that it needs.
std::string get_string(FunctionRef<ssize_t(char* buffer, std::size_t size)> get);

// How a file spells places within itself.
struct Addressing {
  // Of a string: its length, its collection's address, and its number there.
  std::size_t place_size() const { return 4 + address_size + 4; }

  std::uint64_t base = 0;
  std::size_t address_size = 8;
  std::size_t length_size = 8;
};
// `any` is the file or something in it.
Addressing addressing_of(hid_t any);

struct Extents {
  Shape shape;  // {0} for a dataspace that holds nothing.
  std::vector<bool> unlimited;
};
Extents extents_of(hid_t space);

// Where an object's header lies, which is what identifies it.
haddr_t address_of(hid_t object);
Handle open_at(hid_t any, haddr_t address);
inline bool is_group(hid_t object) { return H5Iget_type(object) == H5I_GROUP; }
inline bool is_dataset(hid_t object) { return H5Iget_type(object) == H5I_DATASET; }

}  // namespace headrace::hdf5
