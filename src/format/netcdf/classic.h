// Reads classic NetCDF files. NetCDF-4 files are HDF5, which format/hdf5/ reads.
#pragma once

#include "format/member.h"
#include "format/metadata.h"
#include "store/pinned_file.h"

namespace headrace {

// Reads the variable at `path`, or the root group if the path is empty. Returns nothing if there is
// no such variable.
std::optional<Member> read_classic_netcdf(const PinnedFile& file, std::string_view path,
                                          Call& call);
// The same for many variables, in one pass over the header. It skips those that cannot be read.
void read_classic_members(const PinnedFile& file, std::span<const std::string> paths,
                          MemberVisitor visit, Call& call);

// What NetCDF shows for values that were never written, unless the variable says otherwise.
// NetCDF-4 uses the same values.
Fill netcdf_default_fill(const DataType& type);

}  // namespace headrace
