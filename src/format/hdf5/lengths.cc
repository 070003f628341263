#include "format/hdf5/lengths.h"

#include "base/fail.h"
#include "base/input_limits.h"

namespace headrace::hdf5 {
namespace {

constexpr const char* kPlaceTag = "headrace:place";

// A no-op conversion from a stored heap ID to an opaque type with our tag, which lets us see the
// claimed lengths. It declines all other types, so other users of libhdf5 are not affected.
herr_t leave_as_stored(hid_t /*from*/, hid_t to, H5T_cdata_t* state, std::size_t /*count*/,
                       std::size_t /*stride*/, std::size_t /*background_stride*/, void* /*values*/,
                       void* /*background*/, hid_t /*transfer*/) {
  if (state->command != H5T_CONV_INIT) return 0;
  state->need_bkg = H5T_BKG_NO;
  char* const tag = H5Tget_tag(to);
  const bool ours = tag != nullptr && std::string_view(tag) == kPlaceTag;
  H5free_memory(tag);
  return ours ? 0 : -1;
}

}  // namespace

void register_places() {
  checked(H5Tregister(H5T_PERS_SOFT, kPlaceTag, Handle(H5Tvlen_create(H5T_STD_U8LE)),
                      Handle(H5Tcreate(H5T_OPAQUE, 1)), leave_as_stored));
}

void check_lengths(hid_t attribute, std::size_t item_size) {
  const std::size_t size = addressing_of(attribute).place_size();
  const Handle place(H5Tcreate(H5T_OPAQUE, size));
  checked(H5Tset_tag(place, kPlaceTag));
  std::vector<std::byte> places(
      size * checked(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute)))));
  if (places.empty()) return;
  checked(H5Aread(attribute, place, places.data()));
  std::uint64_t total = 0;
  for (std::size_t at = 0; at < places.size(); at += size)
    total += load<std::uint32_t>(&places[at]) * item_size;
  hsize_t file_size = 0;
  checked(H5Fget_filesize(Handle(H5Iget_file_id(attribute)), &file_size));
  if (total > file_size)
    fail(ErrorKind::damaged, "claims {} bytes, which is more than the file has", total);
  if (total > kLargestMetadata) {
    fail(ErrorKind::unsupported, "is larger than the {} MiB that are supported",
         kLargestMetadata / kMiB);
  }
}

}  // namespace headrace::hdf5
