#include "format/hdf5/library.h"

#include <array>
#include <memory>

#include "base/fail.h"
#include "base/input_limits.h"

namespace headrace::hdf5 {
namespace {

constexpr const char* kHeapIdTag = "headrace:place";

// A no-op conversion from a stored heap ID to an opaque type with our tag, which lets us see the
// claimed lengths. It declines all other types, so other users of libhdf5 are not affected.
herr_t leave_as_stored(hid_t /*from*/, hid_t to, H5T_cdata_t* state, std::size_t /*count*/,
                       std::size_t /*stride*/, std::size_t /*background_stride*/, void* /*values*/,
                       void* /*background*/, hid_t /*transfer*/) {
  if (state->command != H5T_CONV_INIT) return 0;
  state->need_bkg = H5T_BKG_NO;
  char* const tag = H5Tget_tag(to);
  const bool ours = tag != nullptr && std::string_view(tag) == kHeapIdTag;
  H5free_memory(tag);
  return ours ? 0 : -1;
}

}  // namespace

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
         "the file is still being written. If its writer has died, `h5clear -s` repairs it.");
  }
  fail(ErrorKind::damaged, "is damaged, or too new for libhdf5 {}.{}: {}", H5_VERS_MAJOR,
       H5_VERS_MINOR, cause);
}

herr_t CallbackGuard::run(FunctionRef<void()> body) noexcept {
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
  std::array<hsize_t, H5S_MAX_RANK> current = {};
  std::array<hsize_t, H5S_MAX_RANK> maximum = {};
  const int rank = checked(H5Sget_simple_extent_dims(space, current.data(), maximum.data()));
  Extents extents;
  for (int axis = 0; axis < rank; ++axis) {
    if (current[axis] > maximum[axis] || current[axis] > INT64_MAX) {
      fail(ErrorKind::damaged, "axis {} has the impossible length {}", axis, current[axis]);
    }
    extents.shape.push_back(static_cast<std::int64_t>(current[axis]));
    extents.unlimited.push_back(maximum[axis] == H5S_UNLIMITED);
  }
  return extents;
}

herr_t read_box(hid_t dataset, const Box& box, hid_t in_memory, void* to) {
  const Dims extents = box.shape();
  const std::vector<hsize_t> start(box.lo.begin(), box.lo.end());
  const std::vector<hsize_t> count(extents.begin(), extents.end());
  const Handle in_file(H5Dget_space(dataset));
  const int rank = checked(H5Sget_simple_extent_ndims(in_file));
  if (rank > 0) {
    checked(
        H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
  }
  const Handle space(rank > 0 ? H5Screate_simple(rank, count.data(), nullptr)
                              : H5Screate(H5S_SCALAR));
  // Closing the handles would clear the cause of a failure.
  return checked(H5Dread(dataset, in_memory, space, in_file, H5P_DEFAULT, to));
}

haddr_t address_of(hid_t object) {
  hobj_ref_t reference = 0;
  checked(H5Rcreate(&reference, object, ".", H5R_OBJECT, -1));
  return reference;
}

Handle open_at(hid_t any, haddr_t address) {
  return Handle(H5Rdereference2(any, H5P_DEFAULT, H5R_OBJECT, &address));
}

void register_heap_id_conversion() {
  checked(H5Tregister(H5T_PERS_SOFT, kHeapIdTag, Handle(H5Tvlen_create(H5T_STD_U8LE)),
                      Handle(H5Tcreate(H5T_OPAQUE, 1)), leave_as_stored));
}

void check_lengths(hid_t attribute, std::size_t item_size) {
  const std::size_t size = addressing_of(attribute).heap_id_size();
  const Handle id_type(H5Tcreate(H5T_OPAQUE, size));
  checked(H5Tset_tag(id_type, kHeapIdTag));
  const std::size_t count = checked(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))));
  if (count == 0) return;
  std::vector<std::byte> ids(count * size);
  checked(H5Aread(attribute, id_type, ids.data()));
  std::uint64_t total = 0;
  for (std::size_t at = 0; at < ids.size(); at += size)
    total += load<std::uint32_t>(&ids[at]) * item_size;
  hsize_t file_size = 0;
  checked(H5Fget_filesize(Handle(H5Iget_file_id(attribute)), &file_size));
  if (total > file_size)
    fail(ErrorKind::damaged, "claims {} bytes, which is more than the file has", total);
  if (total > kMaxMetadataSize) {
    fail(ErrorKind::unsupported, "is larger than the {} MiB that are supported",
         kMaxMetadataSize / kMiB);
  }
}

}  // namespace headrace::hdf5
