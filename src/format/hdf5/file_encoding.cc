#include "format/hdf5/file_encoding.h"

#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/utf8.h"
#include "format/hdf5/filters.h"
#include "format/hdf5/links.h"

namespace headrace::hdf5 {
namespace {

// Returns the name of the nearest named type that equals `type`, or null.
Json name_of_type(hid_t type, std::span<const Handle> groups) {
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    for (const Link& link : links_of(*group)) {
      if (link.address == HADDR_UNDEF) continue;
      const Handle object = open_at(*group, link.address);
      if (H5Iget_type(object) == H5I_DATATYPE && H5Tequal(object, type) > 0) {
        return utf8_or_latin1(link.name);
      }
    }
  }
  return {};
}

// The type must have passed read_type(), which bounds the size of its integers.
Json enum_members(hid_t type) {
  const Handle base(H5Tget_super(type));
  const bool has_sign = checked(H5Tget_sign(base)) == H5T_SGN_2;
  const hid_t wide = has_sign ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
  Json members = Json::array();
  const auto count = static_cast<unsigned>(checked(H5Tget_nmembers(type)));
  for (unsigned i = 0; i < count; ++i) {
    std::uint64_t value = 0;
    checked(H5Tget_member_value(type, i, &value));
    checked(H5Tconvert(base, wide, 1, &value, nullptr, H5P_DEFAULT));
    members.push_back(
        Json::array({utf8_or_latin1(take_string(H5Tget_member_name(type, i))),
                     has_sign ? Json(static_cast<std::int64_t>(value)) : Json(value)}));
  }
  return members;
}

}  // namespace

std::string read_file_encoding(hid_t dataset, std::span<const Handle> groups, bool netcdf) {
  const Handle creation(H5Dget_create_plist(dataset));
  Json encoding = {{"unlimited", extents_of(Handle(H5Dget_space(dataset))).unlimited},
                   {"filters", Json::array()}};
  if (checked(H5Pget_layout(creation)) == H5D_CHUNKED) {
    std::array<hsize_t, H5S_MAX_RANK> chunk = {};
    const int rank = checked(H5Pget_chunk(creation, H5S_MAX_RANK, chunk.data()));
    encoding["chunks"] = std::vector(chunk.begin(), chunk.begin() + rank);
    for (const Filter& filter : read_filters(creation, {})) {
      encoding["filters"].push_back(Json::array({filter.number, filter.settings}));
    }
  }
  const Handle type(H5Dget_type(dataset));
  if (H5Tget_class(type) == H5T_ENUM) {
    encoding["enum"] = enum_members(type);
    if (netcdf) encoding["enum_name"] = name_of_type(type, groups);
  }
  return encoding.dump();
}

}  // namespace headrace::hdf5
