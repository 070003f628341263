#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "format/metadata.h"

namespace headrace {

// An array or a group inside a file.
struct Member {
  std::optional<Metadata> array;
  // A group's arrays and groups, in the file's order, and its attributes as in Metadata.
  std::vector<std::string> members = {};
  std::string attributes = "{}";
  // A JSON object with the type code of each numeric attribute of a group.
  std::string attribute_types = "{}";
  bool netcdf = false;  // Whether a group in an HDF5 file is one of NetCDF-4.
};

// Whether the other members may still be readable.
inline bool blames_member(const Error& error) {
  const ErrorKind kind = error.kind();
  return kind != ErrorKind::interrupted && kind != ErrorKind::memory && kind != ErrorKind::io &&
         kind != ErrorKind::changed;
}

// Takes the member whose path has this index. It may run on another thread.
using MemberVisitor = FunctionRef<void(std::size_t index, Member member)>;

}  // namespace headrace
