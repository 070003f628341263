#pragma once

#include "format/member.h"
#include "store/pinned_file.h"

namespace headrace {

// Whether the file is HDF5, which may start after a user block.
bool is_hdf5(const PinnedFile& file, Call& call);

// What is at `path` in an HDF5 or NetCDF-4 file; the empty path is the root. Empty if nothing is.
std::optional<Member> read_hdf5(const PinnedFile& file, std::string_view path, Call& call);
// The same for many, in one opening of the file. It passes over those that cannot be read.
void read_hdf5_members(const PinnedFile& file, std::span<const std::string> paths,
                       MemberVisitor visit, Call& call);

}  // namespace headrace
