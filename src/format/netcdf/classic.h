#pragma once

#include "format/member.h"
#include "store/pinned_file.h"

namespace headrace {

// What is at `path` in a classic NetCDF file; the empty path is the root. Empty if nothing is.
std::optional<Member> read_classic_netcdf(const PinnedFile& file, std::string_view path,
                                          Call& call);
// The same for many, in one reading of the header. It passes over those that cannot be read.
void read_classic_members(const PinnedFile& file, std::span<const std::string> paths,
                          MemberVisitor visit, Call& call);

}  // namespace headrace
