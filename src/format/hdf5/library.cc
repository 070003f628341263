#include "format/hdf5/library.h"

#include <array>
#include <memory>

#include "base/fail.h"

namespace headrace::hdf5 {

std::string last_failure() {
  std::array<char, 200> text = {};
  const auto innermost = [](unsigned depth, const H5E_error2_t* error, void* to) -> herr_t {
    if (depth == 0 && error->desc != nullptr) {
      std::string_view(error->desc).copy(static_cast<char*>(to), sizeof text - 1);
    }
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, innermost, text.data());
  return text.data();
}

void fail_in_library() {
  const std::string cause = last_failure();
  if (cause.starts_with("truncated file")) {
    fail(ErrorKind::damaged, "the file is shorter than its header says (truncated upload?)");
  }
  if (cause.find("already open for write") != std::string::npos) {
    fail(ErrorKind::unfinished,
         "the file is still being written. If its writer has died, `h5clear -s` mends it.");
  }
  fail(ErrorKind::damaged, "is damaged, or too new for libhdf5 {}.{}: {}", H5_VERS_MAJOR,
       H5_VERS_MINOR, cause);
}

herr_t Callback::run(FunctionRef<void()> body) noexcept {
  if (error_) return -1;
  try {
    body();
    return 0;
  } catch (...) {
    error_ = std::current_exception();
    return -1;
  }
}

std::string take_string(char* text) {
  const std::unique_ptr<char, decltype(&H5free_memory)> owner(text, H5free_memory);
  return text == nullptr ? "" : text;
}

std::string get_string(FunctionRef<ssize_t(char*, std::size_t)> get) {
  std::string text(checked(get(nullptr, 0)) + 1, '\0');
  checked(get(text.data(), text.size()));
  text.pop_back();
  return text;
}

Addressing addressing_of(hid_t any) {
  const Handle creation(H5Fget_create_plist(Handle(H5Iget_file_id(any))));
  Addressing addressing;
  hsize_t user_block = 0;
  checked(H5Pget_userblock(creation, &user_block));
  checked(H5Pget_sizes(creation, &addressing.address_size, &addressing.length_size));
  addressing.base = user_block;
  return addressing;
}

Extents extents_of(hid_t space) {
  if (checked(H5Sget_simple_extent_type(space)) == H5S_NULL) return {{0}, {false}};
  std::array<hsize_t, H5S_MAX_RANK> now = {};
  std::array<hsize_t, H5S_MAX_RANK> most = {};
  const int rank = checked(H5Sget_simple_extent_dims(space, now.data(), most.data()));
  Extents extents;
  for (int axis = 0; axis < rank; ++axis) {
    if (now[axis] > most[axis] || now[axis] > INT64_MAX) {
      fail(ErrorKind::damaged, "axis {} has the impossible length {}", axis, now[axis]);
    }
    extents.shape.push_back(static_cast<std::int64_t>(now[axis]));
    extents.unlimited.push_back(most[axis] == H5S_UNLIMITED);
  }
  return extents;
}

haddr_t address_of(hid_t object) {
  hobj_ref_t reference = 0;
  checked(H5Rcreate(&reference, object, ".", H5R_OBJECT, -1));
  return reference;
}

Handle open_at(hid_t any, haddr_t address) {
  return Handle(H5Rdereference2(any, H5P_DEFAULT, H5R_OBJECT, &address));
}

}  // namespace headrace::hdf5
