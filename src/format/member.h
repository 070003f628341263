// What the readers of file formats with groups (HDF5 and NetCDF) return.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "format/metadata.h"

namespace headrace {

// An array or a group inside a file.
struct Member {
  std::optional<Metadata> array;  // Empty for a group, which the other members describe.
  // The names of the group's arrays and groups, in the file's order.
  std::vector<std::string> members = {};
  std::string attributes = "{}";  // As in Metadata.
  // A JSON object with the type code of each numeric attribute of a group.
  std::string attribute_types = "{}";
  bool netcdf = false;  // Whether a group in an HDF5 file is one of NetCDF-4.
};

// Whether the error concerns only one member, so that the others may still be readable.
inline bool is_member_error(const Error& error) {
  const ErrorKind kind = error.kind();
  return kind != ErrorKind::interrupted && kind != ErrorKind::memory && kind != ErrorKind::io &&
         kind != ErrorKind::changed;
}

// Receives a member, with the index of its path in the request. It may run on another thread.
using MemberVisitor = FunctionRef<void(std::size_t index, Member member)>;

}  // namespace headrace
